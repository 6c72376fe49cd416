// F32, F16 and BF16: the types that the recurrent and hyper-connection ops take their arrays in.
#pragma once

#include <array>
#include <type_traits>

#include "base/half.h"
#include "quant/tensor_type.h"

namespace trivet {

inline constexpr std::array kValueTypes{TensorType::F32, TensorType::F16, TensorType::BF16};

constexpr bool is_value_type(TensorType type) {
  return type == TensorType::F32 || type == TensorType::F16 || type == TensorType::BF16;
}

constexpr int value_bytes(TensorType type) { return type == TensorType::F32 ? 4 : 2; }

/// Calls `work` with the type as a constant, on the host or in a kernel.
template <class Work>
constexpr void with_value_type(TensorType type, Work work) {
  if (type == TensorType::F32) return work(std::integral_constant<TensorType, TensorType::F32>());
  if (type == TensorType::F16) return work(std::integral_constant<TensorType, TensorType::F16>());
  work(std::integral_constant<TensorType, TensorType::BF16>());
}

/// Reads one value of an array in host memory.
inline float value_at(const void* data, TensorType type, int64_t index) {
  if (type == TensorType::F32) return static_cast<const float*>(data)[index];
  const uint16_t bits = static_cast<const uint16_t*>(data)[index];
  return type == TensorType::F16 ? half_to_float(bits) : bfloat_to_float(bits);
}

}  // namespace trivet
