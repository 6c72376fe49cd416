#include "kernels/layout.h"

#include "kernels/attention/cache.h"
#include "kernels/formats/formats.h"
#include "kernels/workspace.h"

namespace trivet::kernels {

size_t GpuLayout::matrix_bytes(TensorType type, int rows, int columns) const {
  return packed_row_bytes(type, columns) * rows;
}

void GpuLayout::pack_rows(TensorType type, int rows, int columns, const std::byte* stored,
                          std::byte* packed) const {
  const size_t stored_stride = row_bytes(type, columns);
  with_format(type, [&](auto format) {
    const int used = format.row_bytes(chunks_in(columns));
    const int stride = row_stride(format, chunks_in(columns));
    for (int row = 0; row < rows; ++row, stored += stored_stride, packed += stride) {
      format.pack(stored, columns, packed);
      std::fill(packed + used, packed + stride, std::byte{0});
    }
  });
}

size_t GpuLayout::page_bytes(TensorType type, int kv_heads, int head_size) const {
  return static_cast<size_t>(kv_heads) * head_page_bytes(type, padded_head_size(head_size));
}

size_t GpuLayout::workspace_bytes(const OpLimits& limits) const { return Workspace::bytes(limits); }

bool is_read_for_each_token(TensorType type) {
  bool is_rare = false;
  with_format(type, [&]<class Format>(Format) { is_rare = Rare<Format>; });
  return is_rare;
}

}  // namespace trivet::kernels
