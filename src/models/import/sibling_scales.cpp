#include "models/import/sibling_scales.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <map>
#include <utility>

#include "base/half.h"
#include "base/printable.h"
#include "files/reading/damage.h"
#include "quant/blocks.h"
#include "quant/decode.h"
#include "quant/encode.h"
#include "quant/level_blocks.h"

namespace trivet {
namespace {

/// The offsets in a block of the F16 numbers that all its weights are proportional to. Empty if the format
/// has no such numbers.
std::vector<size_t> block_scale_offsets(TensorType type) {
  using enum TensorType;
  switch (type) {
    case Q8_0:
    case Q5_0:
    case Q4_0:
    case IQ4_NL:
    case IQ4_XS:
    case IQ3_S:
    case IQ3_XXS:
    case IQ2_S:
    case IQ2_XS:
    case IQ2_XXS:
    case IQ1_S:
    case Q2_0:
    case Q1_0:
      return {0};
    case Q5_1:
    case Q4_1:
    case Q5_K:
    case Q4_K:
      return {0, sizeof(uint16_t)};
    case Q6_K:
      return {offsetof(BlockQ6_K, d)};
    case Q3_K:
      return {offsetof(BlockQ3_K, d)};
    case Q2_K:
      return {offsetof(BlockQ2_K, d), offsetof(BlockQ2_K, d_minimum)};
    default:
      return {};
  }
}

/// A format that cannot take a scale into its blocks is encoded again, in one that loses next to nothing.
TensorType scaled_type(TensorType type) {
  if (type == TensorType::NVFP4) return TensorType::ScaledNVFP4;
  if (type == TensorType::F32 || !block_scale_offsets(type).empty()) return type;
  return type_info(type).block_weights == 1 ? TensorType::F16 : TensorType::Q8_0;
}

void scale_blocks(std::span<std::byte> row, size_t block_bytes, std::span<const size_t> offsets,
                  float scale) {
  for (size_t block = 0; block < row.size(); block += block_bytes) {
    for (const size_t offset : offsets) {
      uint16_t bits = 0;
      std::memcpy(&bits, &row[block + offset], sizeof bits);
      bits = float_to_half(half_to_float(bits) * scale);
      std::memcpy(&row[block + offset], &bits, sizeof bits);
    }
  }
}

/// E4M3 has too few bits to take a scale, so each block gets it as a number of its own.
void append_to_blocks(std::span<const std::byte> row, float scale, std::byte* out) {
  for (size_t block = 0; block < row.size(); block += sizeof(BlockNVFP4), out += sizeof(BlockScaledNVFP4)) {
    std::memcpy(out, &row[block], sizeof(BlockNVFP4));
    std::memcpy(out + offsetof(BlockScaledNVFP4, factor), &scale, sizeof scale);
  }
}

/// Each of `scales` multiplies an equal share of the rows.
Tensor scaled(const Tensor& source, std::vector<float> scales) {
  Tensor view = source;
  view.type = scaled_type(source.type);
  view.make_rows = [source, type = view.type, offsets = block_scale_offsets(source.type),
                    scales = std::move(scales)](int64_t first, int64_t count, std::byte* out) {
    const int64_t rows_per_scale = source.rows() / std::ssize(scales);
    const size_t stored_stride = row_bytes(source.type, source.columns());
    const size_t stride = row_bytes(type, source.columns());
    std::vector<std::byte> scratch;
    const std::span<const std::byte> stored = source.read_rows(first, count, scratch);
    std::vector<float> weights(source.columns());
    for (int64_t row = 0; row < count; ++row, out += stride) {
      const float scale = scales[(first + row) / rows_per_scale];
      if (source.type == TensorType::NVFP4) {
        append_to_blocks(stored.subspan(row * stored_stride, stored_stride), scale, out);
      } else if (offsets.empty()) {
        decode_weights(source.type, &stored[row * stored_stride], weights);
        for (float& weight : weights) weight *= scale;
        encode_weights(type, weights, out);
      } else {
        std::memcpy(out, &stored[row * stride], stride);
        scale_blocks({out, stride}, type_info(type).block_bytes, offsets, scale);
      }
    }
  };
  return view;
}

std::vector<float> read_scales(const Tensor& scale, const Tensor& matrix, const ModelFile& model) {
  const int64_t experts = matrix.shape.size() > 2 ? matrix.shape[2] : 1;
  if (scale.rows() == 1 && (scale.columns() == 1 || scale.columns() == experts)) {
    std::vector<float> scales = scale.to_floats();
    if (std::ranges::all_of(scales, [](float value) { return std::isfinite(value); })) return scales;
  }
  fail_damaged(model.path, fmt::format("tensor '{}' must hold one finite number, or one for each expert",
                                       printable(scale.name)));
}

}  // namespace

void fold_sibling_scales(ModelFile& model) {
  std::erase_if(model.tensors, [](const Tensor& tensor) {
    const std::string& name = tensor.name;
    return name.ends_with(".input_scale") || name.ends_with(".k_scale") || name.ends_with(".v_scale");
  });
  std::map<std::string, Tensor> scales;
  for (const Tensor& scale : model.take_all(".scale")) scales.emplace(scale.name, scale);
  for (Tensor& matrix : model.tensors) {
    if (!matrix.name.ends_with(".weight") || !is_weight_format(matrix.type)) continue;
    if (const auto scale = scales.extract(matrix.name_with(".weight", ".scale")))
      matrix = scaled(matrix, read_scales(scale.mapped(), matrix, model));
  }
  // The model's own check names a scale that has no matrix.
  for (const auto& [name, scale] : scales) model.tensors.push_back(scale);
}

}  // namespace trivet
