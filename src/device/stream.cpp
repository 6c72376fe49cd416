#include "device/stream.h"

#include "base/fail.h"
#include "device/device.h"

namespace trivet {

void Stream::copy(const Span& from, const Span& to) {
  if (from.size != to.size) fail("internal error: a copy of {} bytes into {} bytes", from.size, to.size);
  if (from.size == 0) return;
  check_owner(from);
  check_owner(to);
  queue_copy(from, to);
}

void Stream::copy_from_peer(const Span& from, const Span& to) {
  if (from.size != to.size) fail("internal error: a copy of {} bytes into {} bytes", from.size, to.size);
  if (from.size == 0) return;
  // Pinned memory may be used only by the device that allocated it.
  if (is_host(from.kind) || from.device == nullptr) check_owner(from);
  check_owner(to);
  queue_peer_copy(from, to);
}

void Stream::zero(const Span& span) {
  if (span.size == 0) return;
  check_owner(span);
  queue_zero(span);
}

void Stream::check_owner(const Span& span) const {
  if (span.device == &device_) return;
  fail("internal error: {} was given a foreign pointer, to {} memory of {}", device_.info().name,
       is_host(span.kind) ? "host" : "device",
       span.device != nullptr ? span.device->info().name : "no device");
}

}  // namespace trivet
