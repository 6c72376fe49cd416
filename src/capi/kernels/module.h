// What each backend's module of the kernel library exports.
#pragma once

#include <trivet/kernels.h>

#include "ops/hyper.h"
#include "ops/recurrent.h"

namespace trivet::library {

/// The table of ops, which launch on one caller's queue.
struct OpTable {
  HyperOps& hyper;
  RecurrentOps& recurrent;
};

/// Refers to a callable that outlives it, and so allocates nothing.
class Work {
 public:
  template <class Body>
  explicit Work(const Body& body)
      : body_(&body),
        call_([](const void* erased, const OpTable& ops) { (*static_cast<const Body*>(erased))(ops); }) {}

  void operator()(const OpTable& ops) const { call_(body_, ops); }

 private:
  const void* body_;
  void (*call_)(const void* body, const OpTable& ops);
};

}  // namespace trivet::library

/// Calls `work` with the ops of the queue's device. Throws an Error if that device cannot be used.
extern "C" __attribute__((visibility("default"))) void trivet_run(const trivet_queue& queue,
                                                                  const trivet::library::Work& work);
