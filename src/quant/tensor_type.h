// The weight formats, and the sizes of their blocks in a file.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/error.h"

namespace trivet {

/// The values are GGUF's type numbers, but for the last.
enum class TensorType : uint32_t {
  F32 = 0,
  F16 = 1,
  Q4_0 = 2,
  Q4_1 = 3,
  Q5_0 = 6,
  Q5_1 = 7,
  Q8_0 = 8,
  Q2_K = 10,
  Q3_K = 11,
  Q4_K = 12,
  Q5_K = 13,
  Q6_K = 14,
  IQ2_XXS = 16,
  IQ2_XS = 17,
  IQ3_XXS = 18,
  IQ1_S = 19,
  IQ4_NL = 20,
  IQ3_S = 21,
  IQ2_S = 22,
  IQ4_XS = 23,
  I8 = 24,
  I32 = 26,
  IQ1_M = 29,
  BF16 = 30,
  MXFP4 = 39,
  NVFP4 = 40,
  Q1_0 = 41,
  Q2_0 = 42,
  /// NVFP4 together with the scale of its tensor, which a file keeps apart. Only a loaded model has it.
  ScaledNVFP4 = 1040,
};

struct TypeInfo {
  TensorType type;
  std::string_view name;
  int block_weights;
  int block_bytes;
};

/// The weight formats.
inline constexpr std::array kTensorTypes{
    TypeInfo{TensorType::F32, "F32", 1, 4},
    TypeInfo{TensorType::F16, "F16", 1, 2},
    TypeInfo{TensorType::BF16, "BF16", 1, 2},
    TypeInfo{TensorType::Q8_0, "Q8_0", 32, 34},
    TypeInfo{TensorType::Q4_0, "Q4_0", 32, 18},
    TypeInfo{TensorType::Q5_0, "Q5_0", 32, 22},
    TypeInfo{TensorType::Q4_K, "Q4_K", 256, 144},
    TypeInfo{TensorType::Q5_K, "Q5_K", 256, 176},
    TypeInfo{TensorType::Q6_K, "Q6_K", 256, 210},
    TypeInfo{TensorType::MXFP4, "MXFP4", 32, 17},
    TypeInfo{TensorType::Q4_1, "Q4_1", 32, 20},
    TypeInfo{TensorType::Q5_1, "Q5_1", 32, 24},
    TypeInfo{TensorType::Q2_K, "Q2_K", 256, 84},
    TypeInfo{TensorType::Q3_K, "Q3_K", 256, 110},
    TypeInfo{TensorType::IQ4_NL, "IQ4_NL", 32, 18},
    TypeInfo{TensorType::IQ4_XS, "IQ4_XS", 256, 136},
    TypeInfo{TensorType::IQ3_S, "IQ3_S", 256, 110},
    TypeInfo{TensorType::IQ3_XXS, "IQ3_XXS", 256, 98},
    TypeInfo{TensorType::IQ2_S, "IQ2_S", 256, 82},
    TypeInfo{TensorType::IQ2_XS, "IQ2_XS", 256, 74},
    TypeInfo{TensorType::IQ2_XXS, "IQ2_XXS", 256, 66},
    TypeInfo{TensorType::IQ1_M, "IQ1_M", 256, 56},
    TypeInfo{TensorType::IQ1_S, "IQ1_S", 256, 50},
    TypeInfo{TensorType::Q2_0, "Q2_0", 64, 18},
    TypeInfo{TensorType::Q1_0, "Q1_0", 128, 18},
    TypeInfo{TensorType::NVFP4, "NVFP4", 64, 36},
    TypeInfo{TensorType::ScaledNVFP4, "NVFP4_SCALED", 64, 40},
};

/// The format that weights of this type have in a file.
constexpr TensorType file_type_of(TensorType type) {
  return type == TensorType::ScaledNVFP4 ? TensorType::NVFP4 : type;
}

/// Files also hold tables of indices, and Hugging Face's MXFP4 as plain bytes. No matmul reads those, so
/// kTensorTypes leaves their types out.
inline constexpr TypeInfo kIndexType{TensorType::I32, "I32", 1, 4};
inline constexpr TypeInfo kByteType{TensorType::I8, "I8", 1, 1};

constexpr bool is_weight_format(TensorType type) { return type != kIndexType.type && type != kByteType.type; }

constexpr const TypeInfo& type_info(TensorType type) {
  for (const TypeInfo& info : kTensorTypes) {
    if (info.type == type) return info;
  }
  if (type == kIndexType.type) return kIndexType;
  if (type == kByteType.type) return kByteType;
  throw Error("internal error: a weight format is missing from kTensorTypes");
}

constexpr void require_weight_format(TensorType type) {
  if (!is_weight_format(type))
    throw Error(
        "the model stores a matrix as plain integers, which are no weights; download or convert it again");
}

/// The bytes that a row takes in a file. `columns` is a multiple of the type's block.
constexpr size_t row_bytes(TensorType type, int64_t columns) {
  const TypeInfo& info = type_info(type);
  return static_cast<size_t>(columns / info.block_weights) * static_cast<size_t>(info.block_bytes);
}

}  // namespace trivet
