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

/// Words that cross a link, followed by their checksums. They lie at the same offset at both ends.
struct Parcel {
  size_t offset = 0;
  int words = 0;
  /// Tells apart the parcels that share a serial number.
  uint32_t crossing = 0;
  /// Host memory that it passes is cleared first, so that a copy which does nothing shows.
  bool is_pattern = false;

  size_t bytes() const { return sizeof(uint32_t) * (words + ceil_div(words, ChecksumOp::kRunWords)); }
};

/// A device's end of its links: a buffer in its memory. The device may be on another machine.
/// Calls queue work behind what the device is doing, unless they return something.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  virtual const std::string& name() const = 0;

  /// Starts some transfers, and forgets the damage of earlier ones. Both ends get the same `next_serial()`.
  virtual void open(uint32_t serial) = 0;
  /// Computes a parcel's checksums, after which it may leave.
  virtual void seal(const Parcel& parcel) = 0;
  /// Compares the checksums of a parcel that came from the peer of this number.
  virtual void check(const Parcel& parcel, int peer) = 0;
  /// The peers whose parcels failed a check since `open`.
  virtual std::bitset<kMaxDevices> damaged() = 0;

  /// The bytes are in host memory until the next call.
  virtual std::span<const std::byte> download(const Parcel& parcel) = 0;
  virtual void upload(const Parcel& parcel, std::span<const std::byte> bytes) = 0;
};

/// A number that no recent transfer had.
uint32_t next_serial();

}  // namespace trivet
