#pragma once

#include "ops/layout.h"

namespace trivet::kernels {

/// The layout of every GPU backend. It needs no device, so memory can be planned for a card that is absent.
class GpuLayout final : public Layout {
 public:
  size_t matrix_bytes(TensorType type, int rows, int columns) const override;
  void pack_rows(TensorType type, int rows, int columns, const std::byte* stored,
                 std::byte* packed) const override;
  size_t page_bytes(TensorType type, int kv_heads, int head_size) const override;
  size_t workspace_bytes(const OpLimits& limits) const override;
};

/// Whether a step of a few tokens reads a matrix of this format once for each of them.
bool is_read_for_each_token(TensorType type);

}  // namespace trivet::kernels
