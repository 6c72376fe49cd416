#include "backends/cpu/rows.h"

#include <algorithm>
#include <array>

#include "backends/cpu/kernels.h"
#include "quant/decode.h"

namespace trivet::cpu {
namespace {

void decode_row(const Matrix& table, int row, float* out) {
  constexpr int kColumnsAtOnce = 256;
  std::array<std::byte, kColumnsAtOnce * sizeof(float)> stored{};
  for (int first = 0; first < table.columns; first += kColumnsAtOnce) {
    const int columns = std::min(kColumnsAtOnce, table.columns - first);
    unpack_row(table, row, first, columns, stored.data());
    decode_weights(table.type, stored.data(), {out + first, static_cast<size_t>(columns)});
  }
}

}  // namespace

void embed(const EmbedOp& op, ThreadPool& pool) {
  const ptrdiff_t columns = op.table.columns;
  pool.parallel_for(op.tokens, [&](int token) {
    const int row = op.ids[token] - op.first_id;
    if (row >= 0 && row < op.table.rows) decode_row(op.table, row, op.out + token * columns);
  });
}

void gather(const GatherOp& op, ThreadPool& pool) {
  const ptrdiff_t columns = op.columns;
  pool.parallel_for(op.rows, [&](int row) {
    std::copy_n(op.in + op.indices[row] * columns, columns, op.out + row * columns);
  });
}

}  // namespace trivet::cpu
