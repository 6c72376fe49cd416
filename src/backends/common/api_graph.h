#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include "device/stream.h"

namespace trivet::common {

/// A recording as a CUDA or HIP graph.
template <class Api>
class ApiGraph final : public Recording {
 public:
  ApiGraph(typename Api::Queue& queue, const std::function<void()>& work) : queue_(queue) {
    queue.select();
    const Graph graph = Capture(queue).of(work);
    typename Api::ExecutableHandle executable = nullptr;
    queue.check(Api::instantiate_graph(&executable, graph.get(), 0), "preparing a recording");
    executable_.reset(executable);
  }

  void replay() override {
    queue_.select();
    queue_.check(Api::launch_graph(executable_.get(), queue_.stream), "replaying a recording");
  }

  bool is_graph() const override { return true; }

 private:
  template <auto kDestroy>
  struct Destroy {
    template <class Handle>
    void operator()(Handle handle) const {
      static_cast<void>(kDestroy(handle));
    }
  };
  template <class Handle, auto kDestroy>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<kDestroy>>;
  using Graph = Owned<typename Api::GraphHandle, Api::destroy_graph>;

  /// Swaps a temporary stream into the queue, so that a failed capture cannot leave the real stream unusable.
  class Capture {
   public:
    explicit Capture(typename Api::Queue& queue) : queue_(queue), other_(queue.stream) {
      queue.check(Api::create_stream(&other_, Api::kIndependentStream), "creating a stream");
      std::swap(queue_.stream, other_);
    }

    Capture(const Capture&) = delete;
    Capture& operator=(const Capture&) = delete;

    ~Capture() {
      std::swap(queue_.stream, other_);
      static_cast<void>(Api::destroy_stream(other_));
      static_cast<void>(Api::clear_error());
    }

    Graph of(const std::function<void()>& work) const {
      queue_.check(Api::begin_capture(queue_.stream, Api::kRelaxedCapture), "recording");
      typename Api::GraphHandle graph = nullptr;
      try {
        work();
      } catch (...) {
        if (Api::end_capture(queue_.stream, &graph) == Api::kSuccess) Destroy<Api::destroy_graph>()(graph);
        throw;
      }
      queue_.check(Api::end_capture(queue_.stream, &graph), "recording");
      return Graph(graph);
    }

   private:
    typename Api::Queue& queue_;
    decltype(Api::Queue::stream) other_;
  };

  const typename Api::Queue& queue_;
  Owned<typename Api::ExecutableHandle, Api::destroy_executable> executable_;
};

}  // namespace trivet::common
