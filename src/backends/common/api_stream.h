#pragma once

#include "backends/common/api_event.h"
#include "backends/common/api_graph.h"
#include "backends/common/gpu_device.h"
#include "backends/common/peer_set.h"
#include "backends/common/recorder.h"
#include "base/fail.h"
#include "kernels/gpu_ops.h"

namespace trivet::common {

template <class Api>
class ApiStream final : public Stream {
 public:
  /// `queue` describes the device, and has no stream yet. The device keeps `peers` up to date.
  ApiStream(const Device& device, const PeerSet& peers, typename Api::Queue queue, const StreamSetup& setup)
      : Stream(device),
        peers_(peers),
        queue_(std::move(queue)),
        table_(setup.table),
        recorder_([this](const auto& work) { return std::make_unique<ApiGraph<Api>>(queue_, work); },
                  setup.graphs) {
    queue_.cores = setup.cores;
    queue_.shape = setup.shape;
    queue_.select();
    queue_.check(Api::create_stream(&queue_.stream, Api::kIndependentStream), "creating a stream");
  }

  ~ApiStream() override {
    static_cast<void>(Api::synchronize_stream(queue_.stream));
    static_cast<void>(Api::destroy_stream(queue_.stream));
  }

  void follow(Event& event) override {
    const auto* own = dynamic_cast<const ApiEvent<Api>*>(&event);
    if (own == nullptr) return event.wait();
    queue_.select();
    queue_.check(Api::wait_for_event(queue_.stream, own->handle(), 0), "following an event");
  }

  void synchronize() override {
    waiter_.until([&] { return is_done<Api>(Api::query_stream(queue_.stream), queue_); });
  }

  std::unique_ptr<Event> create_event() override { return std::make_unique<ApiEvent<Api>>(queue_); }

  std::unique_ptr<Ops> create_ops(const OpLimits& limits, const Span& workspace) override {
    return kernels::create_gpu_ops(*this, queue_, table_, limits, workspace);
  }

  std::unique_ptr<Recording> record(std::function<void()> work) override {
    return recorder_.record(std::move(work));
  }

  const typename Api::Queue& queue() const { return queue_; }

 private:
  void queue_copy(const Span& from, const Span& to) override {
    queue_.select();
    queue_.check(Api::copy(to.data, from.data, from.size, Api::kAnyDirection, queue_.stream), "copying");
  }

  void queue_zero(const Span& span) override {
    queue_.select();
    queue_.check(Api::fill(span.data, 0, span.size, queue_.stream), "clearing memory");
  }

  void queue_peer_copy(const Span& from, const Span& to) override {
    if (from.device != &device() && !peers_.contains(from.device)) {
      fail("internal error: {} was given a foreign pointer, to memory of {}, which it is not connected to",
           queue_.device_name, from.device->info().name);
    }
    queue_copy(from, to);
  }

  const PeerSet& peers_;
  typename Api::Queue queue_;
  kernels::KernelTable table_;
  Recorder recorder_;
  Waiter waiter_;
};

}  // namespace trivet::common
