#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace trivet {

using FastHash = std::array<uint8_t, 16>;

/// XXH3 with 128 bits, in its canonical byte order. It tells data apart at the speed of memory, but does not
/// withstand an adversary.
FastHash fast_hash(std::span<const std::byte> bytes);

}  // namespace trivet
