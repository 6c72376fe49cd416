#include <algorithm>
#include <numeric>

#include "backends/cpu/kernels/compressed/entries.h"
#include "backends/cpu/kernels/compressed/kernels.h"

namespace trivet::cpu::compressed {
namespace {

int visible_blocks(const ChooseEntriesOp& op, ptrdiff_t token) {
  return op.keys.count(op.batch.positions[token] + 1);
}

float* query_at(const ChooseEntriesOp& op, ptrdiff_t token, int head) {
  return op.queries + (token * op.heads + head) * op.keys.size;
}

/// Scores every `splits`th tile of a token's blocks.
void score_blocks(const ChooseEntriesOp& op, ptrdiff_t token, int split, int splits, float* scores) {
  const int blocks = visible_blocks(op, token);
  if (blocks <= op.count) return;
  for (int first = split * EntryTile::kEntries; first < blocks; first += splits * EntryTile::kEntries) {
    const EntryTile tile(op.keys.size, blocks - first,
                         [&](int i) { return op.keys.at(op.batch, op.batch.sequence_of[token], first + i); });
    EntryTile::Scores sums{};
    for (int head = 0; head < op.heads; ++head) {
      const EntryTile::Scores dots = tile.dots(query_at(op, token, head));
      for (int i = 0; i < EntryTile::kVectors; ++i)
        sums[i] = multiply_add(splat(op.head_weight(token, head)), maximum(Floats{}, dots[i]), sums[i]);
    }
    std::memcpy(scores + first, sums.data(), sizeof(float) * std::min(blocks - first, EntryTile::kEntries));
  }
}

/// The token's row of `chosen` serves as a heap, with its worst block on top.
void keep_best_blocks(const ChooseEntriesOp& op, ptrdiff_t token, const float* scores) {
  const int blocks = visible_blocks(op, token);
  int32_t* begin = op.chosen + token * op.count;
  int32_t* end = begin + std::min(blocks, op.count);
  std::iota(begin, end, 0);
  if (blocks <= op.count) return;
  const auto rank = [&](int block) { return std::isnan(scores[block]) ? INFINITY : scores[block]; };
  const auto better = [&](int a, int b) { return rank(a) != rank(b) ? rank(a) > rank(b) : a < b; };
  std::make_heap(begin, end, better);
  for (int block = op.count; block < blocks; ++block) {
    if (!better(block, *begin)) continue;
    std::pop_heap(begin, end, better);
    end[-1] = block;
    std::push_heap(begin, end, better);
  }
  std::sort(begin, end);
}

}  // namespace

void choose_entries(const ChooseEntriesOp& op, ThreadPool& pool) {
  pool.parallel_for(op.batch.tokens, [&](int token) {
    const Rotation rotation(op.rope, op.batch.positions[token]);
    for (int head = 0; head < op.heads; ++head) rotation.apply(query_at(op, token, head), op.keys.size);
  });
  const auto scores = [&](ptrdiff_t row) { return op.scores + row * op.most_entries; };
  for (int first = 0; first < op.batch.tokens; first += op.score_rows) {
    const int rows = std::min(op.score_rows, op.batch.tokens - first);
    const int splits = ceil_div(pool.size(), rows);
    pool.parallel_for(rows * splits, [&](int item) {
      score_blocks(op, first + item / splits, item % splits, splits, scores(item / splits));
    });
    pool.parallel_for(rows, [&](int row) { keep_best_blocks(op, first + row, scores(row)); });
  }
}

}  // namespace trivet::cpu::compressed
