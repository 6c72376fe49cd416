// HeadProjectOp. A few tokens take one launch, and more take the kernel table's grouped matmul.
#pragma once

#include "kernels/kernel_table.h"
#include "kernels/reduce.h"
#include "kernels/scratch_cutter.h"
#include "ops/head_project.h"
#include "ops/layout.h"

namespace trivet::kernels {

/// A head's rows have only a few chunks, so eight lanes take a row. The grid is (groups of rows, tokens).
template <Thread T, class Format>
struct HeadMatvec {
  static constexpr int kLaneGroup = 8;
  static constexpr int kThreads = Layout::kRowGroup * kLaneGroup;
  static constexpr bool kOverlapsPrevious = true;

  HeadProjectOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int row = t.group().x * Layout::kRowGroup + t.id() / kLaneGroup;
    const int token = t.group().y;
    const int columns = op.weights.columns;
    const int chunks = chunks_in(columns);
    const auto format = format_for<Format>(op.weights.type);
    const std::byte* stored = row_at(op.weights.data, row, row_stride(format, chunks));
    const float* x = row_at(op.x, token * op.heads + row / op.rows(), columns);

    if (t.id() == 0) T::prefetch(stored, Layout::kRowGroup * row_stride(format, chunks));
    t.wait_for_previous();
    float sum = 0;
#pragma unroll 1
    for (int index = t.id() % kLaneGroup; index < chunks; index += kLaneGroup) {
      const auto weights = format.template decode<T>(format.template load<T>(stored, chunks, index), index);
#pragma unroll
      for (int piece = 0; piece < kChunk / 8; ++piece) {
        const Floats8 inputs = load_eight(x, index * kChunk + 8 * piece, columns);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const Floats4 four = weights.template four<T>(2 * piece + half);
#pragma unroll
          for (int i = 0; i < 4; ++i) sum = T::fma(four[i], inputs[4 * half + i], sum);
        }
      }
    }
    sum = sum_lanes<kLaneGroup>(t, sum);
    if (t.id() % kLaneGroup == 0) row_at(op.out, token, op.weights.rows)[row] = sum;
  }
};

/// Makes each head's tokens a group of a grouped matmul. The grid is (heads).
template <Thread T>
struct GroupByHead {
  static constexpr int kThreads = 256;

  int tokens;
  int heads;
  int inputs;  ///< of the matmul, with their padding
  TokenGroups groups;
  int* input_of;  ///< [tokens][heads]: the inverse of `groups.sources`

  TRIVET_DEVICE void operator()(const T& t) const {
    const int head = t.group().x;
    const bool is_last = head == heads - 1;
    const int step = round_up(tokens, TokenGroups::kAlignment);
    const int first = head * step;
    for (int token = t.id(); token < (is_last ? inputs - first : step); token += kThreads) {
      groups.sources[first + token] = token < tokens ? token * heads + head : TokenGroups::kNoSource;
      if (token < tokens) input_of[token * heads + head] = first + token;
    }
    for (int size = TokenGroups::kSmallestTile; size <= Workspace::kTileTokens; size *= 2) {
      const int own = ceil_div(tokens, size);
      for (int i = t.id(); i < (is_last ? groups.most_tiles(size) - head * own : own); i += kThreads)
        groups.list(size)[head * own + i] = {first + i * size, first + tokens, head};
    }
  }
};

template <Thread T>
void grouped_head_project(Queue& queue, const HeadProjectOp& op, const KernelTable& table,
                          Workspace workspace) {
  const int pairs = op.tokens * op.heads;
  const int inputs = op.heads * round_up(op.tokens, TokenGroups::kAlignment) + Workspace::kTileTokens;
  ScratchCutter scratch(op.scratch);
  TokenGroups groups{.most_groups = op.heads, .most_tokens = pairs, .usual_tokens = op.tokens};
  groups.tiles = scratch.take<TokenTile>(groups.listed_tiles());
  groups.sources = scratch.take<int>(inputs);
  int* input_of = scratch.take<int>(pairs);
  float* results = scratch.take<float>(static_cast<size_t>(inputs) * op.rows());
  workspace.scratch = scratch.rest();

  T::launch(queue, GroupByHead<T>{op.tokens, op.heads, inputs, groups, input_of}, {op.heads}, 0);
  MatmulArgs args{
      .x = op.x, .tokens = inputs, .columns = op.weights.columns, .part_count = 1, .groups = groups};
  args.parts[0] = {{.weights = op.weights, .out = results, .out_stride = op.rows()}};
  args.parts[0].weights.rows = op.rows();
  table.matmul(queue, args, workspace);
  table.gather(queue, {results, input_of, pairs, op.rows(), op.out});
}

template <Thread T>
void head_project(Queue& queue, const HeadProjectOp& op, const KernelTable& table,
                  const Workspace& workspace) {
  // Each token reads the weights again, from the last-level cache.
  constexpr int kMostMatvecTokens = 8;
  if (op.tokens > kMostMatvecTokens) return grouped_head_project<T>(queue, op, table, workspace);
  with_format(op.weights.type, [&]<class Format>(Format) {
    T::launch(queue, HeadMatvec<T, Format>{op}, {op.weights.rows / Layout::kRowGroup, op.tokens}, 0);
  });
}

}  // namespace trivet::kernels
