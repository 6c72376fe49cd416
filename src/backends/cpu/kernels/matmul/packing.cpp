// Moves weights between their file form and the layout that formats/packed_block.h describes.
#include <algorithm>

#include "backends/cpu/formats/all.h"
#include "backends/cpu/kernels.h"
#include "base/arithmetic.h"
#include "ops/layout.h"

namespace trivet::cpu {
namespace {

static_assert(Layout::kRowGroup % kStripRows == 0);

/// Calls `move(offset in the row, offset in the strip, bytes)` for each field of some blocks of a row.
template <class Format, class Move>
void for_each_field(ptrdiff_t row, int blocks, const Move& move) {
  const auto fields = [&](ptrdiff_t begin, ptrdiff_t end, int bytes) {
    for (ptrdiff_t at = begin; at < end; at += bytes) move(at, at * kStripRows + row * bytes, bytes);
  };
  for (ptrdiff_t block = 0; block < ptrdiff_t{blocks} * Format::kBytes; block += Format::kBytes) {
    fields(block, block + Format::kShortFields.begin, 4);
    fields(block + Format::kShortFields.begin, block + Format::kShortFields.end, Format::kShortFields.bytes);
    fields(block + Format::kShortFields.end, block + Format::kBytes, 4);
  }
}

template <class Format, bool kToFile>
void copy_field(std::byte* to, const std::byte* from, int bytes) {
  if constexpr (ReordersWords<Format>) {
    using Order = typename Format::WordOrder;
    if (bytes == 4) return store((kToFile ? Order::to_file : Order::from_file)(load<uint32_t>(from)), to);
  }
  std::memcpy(to, from, bytes);
}

template <class Format>
[[gnu::flatten]] void pack_strip(int rows, int columns, const std::byte* stored, std::byte* strip) {
  // Few enough blocks that the output lines of all rows stay in the L1 cache.
  constexpr int kBlocksAtOnce = ceil_div(128, Format::kBytes);
  const ptrdiff_t blocks = columns / Format::kWeights;
  if (rows < kStripRows) std::memset(strip, 0, strip_bytes<Format>(columns));
  for (ptrdiff_t block = 0; block < blocks; block += kBlocksAtOnce) {
    const int count = static_cast<int>(std::min<ptrdiff_t>(kBlocksAtOnce, blocks - block));
    std::byte* to = strip + block * Format::kBytes * kStripRows;
    for (int row = 0; row < rows; ++row) {
      const std::byte* from = stored + (row * blocks + block) * Format::kBytes;
      for_each_field<Format>(row, count, [=](ptrdiff_t in_row, ptrdiff_t in_strip, int bytes) {
        copy_field<Format, false>(to + in_strip, from + in_row, bytes);
      });
    }
  }
}

}  // namespace

size_t matrix_bytes(TensorType type, int rows, int columns) {
  require_weight_format(type);
  return row_bytes(type, columns) * round_up(rows, kStripRows);
}

void pack_rows(TensorType type, int rows, int columns, const std::byte* stored, std::byte* packed) {
  Formats::visit(type, [&]<class Format>() {
    for (int row = 0; row < rows; row += kStripRows) {
      const size_t offset = row_bytes(type, columns) * row;
      pack_strip<Format>(std::min(kStripRows, rows - row), columns, stored + offset, packed + offset);
    }
  });
}

void unpack_row(const Matrix& matrix, int row, int first_column, int columns, std::byte* stored) {
  Formats::visit(matrix.type, [&]<class Format>() {
    const std::byte* from = matrix.data + row / kStripRows * strip_bytes<Format>(matrix.columns) +
                            strip_bytes<Format>(first_column);
    for_each_field<Format>(row % kStripRows, columns / Format::kWeights,
                           [=](ptrdiff_t in_row, ptrdiff_t in_strip, int bytes) {
                             copy_field<Format, true>(stored + in_row, from + in_strip, bytes);
                           });
  });
}

}  // namespace trivet::cpu
