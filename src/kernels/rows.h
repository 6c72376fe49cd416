// Kernels that fetch rows: embedding and gather.
#pragma once

#include "kernels/formats/formats.h"
#include "ops/ops.h"

namespace trivet::kernels {

/// One thread per chunk of a token's row.
template <Thread T, class Format>
struct Embed {
  static constexpr int kThreads = 64;

  EmbedOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int token = t.group().x;
    const int row = op.ids[token] - op.first_id;
    const int chunks = chunks_in(op.table.columns);
    const int index = t.group().y * kThreads + t.id();
    if (row < 0 || row >= op.table.rows || index >= chunks) return;

    const auto format = format_for<Format>(op.table.type);
    const std::byte* stored = row_at(op.table.data, row, row_stride(format, chunks));
    const auto weights = format.template decode<T>(format.template load<T>(stored, chunks, index), index);
    float* out = row_at(op.out, token, op.table.columns);
#pragma unroll
    for (int word = 0; word < 8; ++word) {
      const Floats4 four = weights.template four<T>(word);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int column = index * kChunk + 4 * word + i;
        if (column < op.table.columns) out[column] = four[i];
      }
    }
  }
};

template <Thread T>
void embed(Queue& queue, const EmbedOp& op) {
  with_format(op.table.type, [&]<class Format>(Format) {
    using Kernel = Embed<T, Format>;
    T::launch(queue, Kernel{op}, {op.tokens, ceil_div(chunks_in(op.table.columns), Kernel::kThreads)}, 0);
  });
}

template <Thread T>
struct Gather {
  static constexpr int kThreads = 256;

  GatherOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int row = t.group().x;
    const int column = t.group().y * kThreads + t.id();
    if (column < op.columns)
      row_at(op.out, row, op.columns)[column] = row_at(op.in, op.indices[row], op.columns)[column];
  }
};

template <Thread T>
void gather(Queue& queue, const GatherOp& op) {
  T::launch(queue, Gather<T>{op}, {op.rows, ceil_div(op.columns, Gather<T>::kThreads)}, 0);
}

}  // namespace trivet::kernels
