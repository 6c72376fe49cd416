#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/arithmetic.h"
#include "ops/ops.h"

namespace trivet {

inline constexpr int kMaxDevices = 32;

/// 32-bit words that are sent over a link, followed by their checksums. They lie at the same offset in the
/// buffers of both endpoints.
struct Transfer {
  size_t offset = 0;
  int words = 0;
  /// Enters the checksums, to tell apart the transfers that share a serial number.
  uint32_t tag = 0;
  /// For a test pattern, the host buffer is cleared before a download, so that a copy which does nothing is
  /// noticed.
  bool is_pattern = false;

  size_t bytes() const { return sizeof(uint32_t) * (words + ceil_div(words, ChecksumOp::kRunWords)); }
};

/// A device's end of its links: a buffer in its memory. The device may be on another machine.
/// Calls that return nothing are asynchronous: they queue behind the work that the device already has.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  virtual const std::string& name() const = 0;

  /// Starts a group of transfers, and clears the record of failed checks. Both ends get the same
  /// `next_serial()`.
  virtual void open(uint32_t serial) = 0;
  /// Appends a transfer's checksums. Call it before the transfer is copied.
  virtual void add_checksums(const Transfer& transfer) = 0;
  /// Verifies the checksums of a received transfer. `damaged` reports a mismatch under the number `peer`.
  virtual void check(const Transfer& transfer, int peer) = 0;
  /// The peers whose transfers failed a check since `open`.
  virtual std::bitset<kMaxDevices> damaged() = 0;

  /// The returned bytes stay valid until the next call.
  virtual std::span<const std::byte> download(const Transfer& transfer) = 0;
  virtual void upload(const Transfer& transfer, std::span<const std::byte> bytes) = 0;
};

/// A number that no recent transfer had.
uint32_t next_serial();

}  // namespace trivet
