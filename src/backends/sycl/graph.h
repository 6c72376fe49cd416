#pragma once

#include "backends/sycl/queue.h"
#include "device/stream.h"

namespace trivet::sycl_backend {

/// A recording as a SYCL graph.
class SyclGraph final : public Recording {
 public:
  static bool is_offered_by(const sycl::device& device) {
    return device.has(sycl::aspect::ext_oneapi_limited_graph);
  }

  SyclGraph(SyclQueue& queue, const std::function<void()>& work)
      : queue_(queue),
        graph_(guard(queue.device_name, "recording", [&] { return capture(queue.queue, work); })) {}

  void replay() override {
    queue_.guard("replaying a recording", [&] { oneapi::execute_graph(queue_.queue, graph_); });
  }

  bool is_graph() const override { return true; }

 private:
  using Executable = oneapi::command_graph<oneapi::graph_state::executable>;

  static Executable capture(sycl::queue& queue, const std::function<void()>& work) {
    oneapi::command_graph graph(queue.get_context(), queue.get_device());
    graph.begin_recording(queue);
    try {
      work();
    } catch (...) {
      graph.end_recording(queue);
      throw;
    }
    graph.end_recording(queue);
    return graph.finalize();
  }

  SyclQueue& queue_;
  Executable graph_;
};

}  // namespace trivet::sycl_backend
