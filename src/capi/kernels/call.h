// What every function of the C API does around its op.
#pragma once

#include "capi/kernels/module.h"
#include "capi/kernels/refusal.h"

namespace trivet::library {

/// Loads the queue's backend if need be, and calls `work` with its ops.
void run_on(const trivet_queue& queue, const Work& work);

/// Turns the exception being handled into a status, and keeps its message for `trivet_last_error`.
trivet_status report_failure(const char* function) noexcept;

/// Gives the caller's scratch memory after checking it. Without a queue, reports the needed size instead.
std::byte* take_scratch(const trivet_queue* queue, trivet_scratch* scratch, size_t bytes);

/// `describe` checks the arguments and gives the op, which `method` of its family runs if there is a queue.
template <class Args, class Describe, class Family, class Op>
trivet_status call(const char* function, const trivet_queue* queue, const Args* args, Describe describe,
                   void (Family::*method)(const Op&)) noexcept {
  try {
    if (args == nullptr) refuse(TRIVET_BAD_VALUE, "args is NULL");
    const Op op = describe(*args);
    const auto launch = [&](const OpTable& ops) {
      if constexpr (std::is_same_v<Family, HyperOps>) {
        (ops.hyper.*method)(op);
      } else {
        (ops.recurrent.*method)(op);
      }
    };
    if (queue != nullptr) run_on(*queue, Work(launch));
    return TRIVET_OK;
  } catch (...) {
    return report_failure(function);
  }
}

}  // namespace trivet::library
