#pragma once

#include "backends/cpu/formats/packed_block.h"

namespace trivet::cpu {

struct F32 : FileFormat<TensorType::F32> {
  using FileFormat::FileFormat;
  static constexpr ShortFields kShortFields{};

  Floats weight() const { return single(0); }
};

struct F16 : FileFormat<TensorType::F16> {
  using FileFormat::FileFormat;
  static constexpr ShortFields kShortFields{0, 2};

  Floats weight() const { return half(0); }
};

struct BF16 : FileFormat<TensorType::BF16> {
  using FileFormat::FileFormat;
  static constexpr ShortFields kShortFields{0, 2};

  Floats weight() const { return std::bit_cast<Floats>(load_shorts(field(0, 2)) << 16); }
};

}  // namespace trivet::cpu
