// Loads, stores and conversions for arrays of F32, F16 or BF16.
//
// Loading and widening are separate, so that a thread can start many loads before it waits for the first. The
// type is an argument: where it is a constant, the branch on it costs nothing.
#pragma once

#include "kernels/bf16.h"
#include "kernels/numbers.h"
#include "ops/value_types.h"

namespace trivet::kernels {

/// A 16-bit value comes in the word's low half. In every type, a zero word is the value 0.
TRIVET_DEVICE uint32_t load_bits(const void* data, TensorType type, int64_t index) {
  if (type == TensorType::F32) return static_cast<const uint32_t*>(data)[index];
  return static_cast<const uint16_t*>(data)[index];
}

TRIVET_DEVICE void store_bits(void* data, TensorType type, int64_t index, uint32_t bits) {
  if (type == TensorType::F32) {
    static_cast<uint32_t*>(data)[index] = bits;
  } else {
    static_cast<uint16_t*>(data)[index] = static_cast<uint16_t>(bits);
  }
}

/// A quad: four neighbouring values, from an index that is a multiple of four. 16-bit values fill the first
/// two words.
TRIVET_DEVICE Words4 load_quad(const void* data, TensorType type, int64_t index) {
  if (type == TensorType::F32)
    return *reinterpret_cast<const Words4*>(static_cast<const float*>(data) + index);
  const Words2 words = *reinterpret_cast<const Words2*>(static_cast<const uint16_t*>(data) + index);
  return {{words[0], words[1], 0, 0}};
}

TRIVET_DEVICE void store_quad(void* data, TensorType type, int64_t index, const Words4& quad) {
  if (type == TensorType::F32) {
    *reinterpret_cast<Words4*>(static_cast<float*>(data) + index) = quad;
  } else {
    *reinterpret_cast<Words2*>(static_cast<uint16_t*>(data) + index) = {{quad[0], quad[1]}};
  }
}

/// The quad of four values that were loaded one by one.
TRIVET_DEVICE Words4 join_quad(const Words4& bits, TensorType type) {
  if (type == TensorType::F32) return bits;
  return {{bits[0] | (bits[1] << 16), bits[2] | (bits[3] << 16), 0, 0}};
}

TRIVET_DEVICE Words4 split_quad(const Words4& quad, TensorType type) {
  if (type == TensorType::F32) return quad;
  return {{quad[0] & 0xFFFFU, quad[0] >> 16, quad[1] & 0xFFFFU, quad[1] >> 16}};
}

/// Converts two values in one word. `type` is F16 or BF16.
template <Thread T>
TRIVET_DEVICE Floats2 widen_pair(uint32_t word, TensorType type) {
  if (type == TensorType::F16) return T::unpack_f16(word);
  return {{std::bit_cast<float>(word << 16), std::bit_cast<float>(word & 0xFFFF0000U)}};
}

template <Thread T>
TRIVET_DEVICE uint32_t narrow_pair(float low, float high, TensorType type) {
  return type == TensorType::F16 ? T::pack_f16(low, high) : pack_bf16<T>(low, high);
}

template <Thread T>
TRIVET_DEVICE float widen(uint32_t bits, TensorType type) {
  return type == TensorType::F32 ? std::bit_cast<float>(bits) : widen_pair<T>(bits, type)[0];
}

template <Thread T>
TRIVET_DEVICE uint32_t narrow(float value, TensorType type) {
  return type == TensorType::F32 ? std::bit_cast<uint32_t>(value) : narrow_pair<T>(value, 0, type);
}

template <Thread T>
TRIVET_DEVICE Floats4 widen(const Words4& quad, TensorType type) {
  if (type == TensorType::F32) {
    return {{std::bit_cast<float>(quad[0]), std::bit_cast<float>(quad[1]), std::bit_cast<float>(quad[2]),
             std::bit_cast<float>(quad[3])}};
  }
  const Floats2 low = widen_pair<T>(quad[0], type);
  const Floats2 high = widen_pair<T>(quad[1], type);
  return {{low[0], low[1], high[0], high[1]}};
}

template <Thread T>
TRIVET_DEVICE Words4 narrow(const Floats4& values, TensorType type) {
  if (type == TensorType::F32) {
    return {{std::bit_cast<uint32_t>(values[0]), std::bit_cast<uint32_t>(values[1]),
             std::bit_cast<uint32_t>(values[2]), std::bit_cast<uint32_t>(values[3])}};
  }
  return {{narrow_pair<T>(values[0], values[1], type), narrow_pair<T>(values[2], values[3], type), 0, 0}};
}

}  // namespace trivet::kernels
