// The formula of ChecksumOp. Every backend shares it, so that a transfer may pass between vendors.
#pragma once

#include <cstdint>

namespace trivet {

/// A bijective hash, so that no change to a single word goes unseen.
constexpr uint32_t scramble(uint32_t word) {
  word = (word ^ (word >> 16)) * 0x85EBCA6BU;
  word = (word ^ (word >> 13)) * 0xC2B2AE35U;
  return word ^ (word >> 16);
}

/// A run's checksum is the sum of these over its words, plus its `checksum_start`.
constexpr uint32_t checksum_term(uint32_t word, int index) {
  return scramble(word + 0x9E3779B9U * static_cast<uint32_t>(index + 1));
}

constexpr uint32_t checksum_start(uint32_t serial, uint32_t tag) { return scramble(serial ^ scramble(tag)); }

}  // namespace trivet
