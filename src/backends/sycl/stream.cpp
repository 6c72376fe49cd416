#include "backends/sycl/stream.h"

#include <optional>

#include "backends/common/recorder.h"
#include "backends/sycl/graph.h"
#include "base/os/waiter.h"
#include "base/stopwatch.h"
#include "kernels/gpu_ops.h"

namespace trivet::sycl_backend {
namespace {

void rethrow_first(const sycl::exception_list& errors) {
  for (const std::exception_ptr& error : errors) std::rethrow_exception(error);
}

class SyclEvent final : public Event {
 public:
  explicit SyclEvent(SyclQueue& queue) : queue_(queue) {}

  void mark() override {
    queue_.guard("marking an event", [&] {
      // The queue's own ext_oneapi_submit_barrier first asks the driver whether work without events is still
      // running.
      event_ = queue_.queue.submit([](sycl::handler& handler) { handler.ext_oneapi_barrier(); });
      // A driver may hold work back to batch it, and OpenCL need not start it for a query of its status.
      queue_.queue.ext_oneapi_prod();
    });
  }

  void wait() override {
    if (!event_) return;
    queue_.guard("running", [&] {
      // OpenCL gives a failed command a negative status, but Level Zero reports it as submitted for ever. So
      // once the driver's own time limit must have passed, polling gives way to the blocking wait, which
      // reports the lost device.
      constexpr double kPatienceSeconds = 30;
      Stopwatch stopwatch;
      double waited = 0;
      waiter_.until([&] {
        using Status = sycl::info::event_command_status;
        const auto status = event_->get_info<sycl::info::event::command_execution_status>();
        waited += stopwatch.lap();
        return (status != Status::submitted && status != Status::running) || waited > kPatienceSeconds;
      });
      event_->wait();
      queue_.queue.throw_asynchronous();
    });
  }

  /// Makes `follower` wait on its device, unless the two belong to different contexts.
  bool hold_back(SyclQueue& follower) const {
    if (follower.queue.get_context() != queue_.queue.get_context()) return false;
    if (event_)
      follower.guard("following an event", [&] { follower.queue.ext_oneapi_submit_barrier({*event_}); });
    return true;
  }

 private:
  SyclQueue& queue_;
  std::optional<sycl::event> event_;
  Waiter waiter_;
};

class SyclStream final : public Stream {
 public:
  SyclStream(const Device& device, const sycl::context& context, const kernels::Queue& sizes,
             const common::StreamSetup& setup)
      : Stream(device),
        queue_{sizes, device.info().name,
               sycl::queue(context, context.get_devices().front(), rethrow_first,
                           sycl::property::queue::in_order{})},
        table_(setup.table),
        recorder_([this](const auto& work) { return std::make_unique<SyclGraph>(queue_, work); },
                  setup.graphs && SyclGraph::is_offered_by(queue_.queue.get_device())) {
    queue_.cores = setup.cores;
    queue_.shape = setup.shape;
  }

  ~SyclStream() override {
    try {
      queue_.queue.wait();
    } catch (const sycl::exception&) {
      // A lost device has no work left to wait for.
    }
  }

  void follow(Event& event) override {
    const auto* own = dynamic_cast<const SyclEvent*>(&event);
    if (own == nullptr || !own->hold_back(queue_)) event.wait();
  }

  void synchronize() override {
    end_.mark();
    end_.wait();
  }

  std::unique_ptr<Event> create_event() override { return std::make_unique<SyclEvent>(queue_); }

  std::unique_ptr<Ops> create_ops(const OpLimits& limits, const Span& workspace) override {
    return kernels::create_gpu_ops(*this, queue_, table_, limits, workspace);
  }

  std::unique_ptr<Recording> record(std::function<void()> work) override {
    return recorder_.record(std::move(work));
  }

 private:
  void queue_copy(const Span& from, const Span& to) override {
    check_context(from);
    check_context(to);
    queue_.guard("copying", [&] { oneapi::memcpy(queue_.queue, to.data, from.data, from.size); });
  }

  void queue_zero(const Span& span) override {
    check_context(span);
    queue_.guard("clearing memory", [&] { oneapi::memset(queue_.queue, span.data, 0, span.size); });
  }

  /// A SYCL device has no peers, so `copy` refuses a foreign span. Not every driver can tell a pointer's
  /// context.
  void queue_peer_copy(const Span& from, const Span& to) override { copy(from, to); }

  /// Given a pointer of another context, a card reports a false "out of memory", and the CPU device accepts
  /// it. This check gives a clear error on both.
  void check_context(const Span& span) const {
    if (common::is_pageable(span.kind, device().info())) return;
    queue_.guard("checking a pointer", [&] {
      if (sycl::get_pointer_type(span.data, queue_.queue.get_context()) != sycl::usm::alloc::unknown) return;
      throw Error("internal error: " + queue_.device_name +
                  " was given a foreign pointer, which its context did not allocate");
    });
  }

  SyclQueue queue_;
  kernels::KernelTable table_;
  common::Recorder recorder_;
  SyclEvent end_{queue_};
};

}  // namespace

std::unique_ptr<Stream> create_stream(const Device& device, const sycl::context& context,
                                      const kernels::Queue& sizes, const common::StreamSetup& setup) {
  return std::make_unique<SyclStream>(device, context, sizes, setup);
}

}  // namespace trivet::sycl_backend
