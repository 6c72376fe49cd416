// The Api* templates serve both CUDA and HIP. Their parameter names a runtime's functions, as
// backends/cuda/api.h and backends/hip/api.h do.
#pragma once

#include "base/os/waiter.h"
#include "device/stream.h"

namespace trivet::common {

/// Interprets the status from querying an event or a stream. Throws if the queued work failed.
template <class Api>
bool is_done(typename Api::Status status, const typename Api::Queue& queue) {
  if (status == Api::kNotReady) return false;
  queue.check(status, "running");
  return true;
}

template <class Api>
class ApiEvent final : public Event {
 public:
  explicit ApiEvent(const typename Api::Queue& queue) : queue_(queue) {
    queue.select();
    queue.check(Api::create_event(&handle_, Api::kUntimedEvent), "creating an event");
  }

  ApiEvent(const ApiEvent&) = delete;
  ApiEvent& operator=(const ApiEvent&) = delete;
  ~ApiEvent() override { static_cast<void>(Api::destroy_event(handle_)); }

  void mark() override {
    queue_.select();
    queue_.check(Api::record_event(handle_, queue_.stream), "marking an event");
  }

  void wait() override {
    waiter_.until([&] { return is_done<Api>(Api::query_event(handle_), queue_); });
  }

  typename Api::EventHandle handle() const { return handle_; }

 private:
  const typename Api::Queue& queue_;
  typename Api::EventHandle handle_ = nullptr;
  Waiter waiter_;
};

}  // namespace trivet::common
