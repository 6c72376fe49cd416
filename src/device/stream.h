#pragma once

#include <functional>
#include <memory>
#include <span>

#include "device/memory.h"
#include "ops/ops.h"

namespace trivet {

/// A point in a stream's work.
class Event {
 public:
  virtual ~Event() = default;

  /// Moves the event to the present end of its stream.
  virtual void mark() = 0;
  /// Returns when the work before the mark is done, or at once without a mark. Throws if that work failed.
  virtual void wait() = 0;
};

/// Ops that were captured once, to be queued again at little cost.
class Recording {
 public:
  virtual ~Recording() = default;

  virtual void replay() = 0;
  /// Whether the recording is a driver's graph, which is launched in one call.
  virtual bool is_graph() const { return false; }
};

/// An in-order queue of work on one device, for one thread at a time. Its destructor waits for the work.
/// Its events, recordings and ops do not outlive it.
class Stream {
 public:
  explicit Stream(const Device& device) : device_(device) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  /// Queues a copy. Both spans belong to this stream's device, and stay as they are until it is done.
  void copy(const Span& from, const Span& to);
  void zero(const Span& span);
  /// Queues a copy from the device memory of a peer that this stream's device is connected to.
  void copy_from_peer(const Span& from, const Span& to);
  /// Later work starts when the event's present mark is reached. The event may be any device's.
  virtual void follow(Event& event) { event.wait(); }

  const Device& device() const { return device_; }

  /// Returns when all queued work is done. Throws if any of it failed.
  virtual void synchronize() = 0;
  virtual std::unique_ptr<Event> create_event() = 0;

  /// `workspace` has `Layout::workspace_bytes(limits)` bytes of device memory, which the ops keep.
  virtual std::unique_ptr<Ops> create_ops(const OpLimits& limits, const Span& workspace) = 0;

  /// Captures the ops and copies that `work` queues, without running them. A backend may instead keep
  /// `work` and call it at each replay, so what it refers to must outlive the recording.
  virtual std::unique_ptr<Recording> record(std::function<void()> work) = 0;

 private:
  virtual void queue_copy(const Span& from, const Span& to) = 0;
  virtual void queue_zero(const Span& span) = 0;
  virtual void queue_peer_copy(const Span& from, const Span& to) { queue_copy(from, to); }

  void check_owner(const Span& span) const;

  const Device& device_;
};

/// Moves data among several streams at once, as NCCL does. It does not outlive them.
class Collective {
 public:
  virtual ~Collective() = default;

  /// `buffers` has one for each stream, cut into as many equal parts. Queues copies of part i of buffer i to
  /// part i of all the others.
  virtual void all_gather(std::span<const Span> buffers) = 0;
};

/// The recording of a backend that has no cheaper way to repeat work than to queue it again.
class RepeatedWork final : public Recording {
 public:
  explicit RepeatedWork(std::function<void()> work) : work_(std::move(work)) {}

  void replay() override { work_(); }

 private:
  std::function<void()> work_;
};

}  // namespace trivet
