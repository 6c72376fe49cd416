#include <algorithm>

#include "backends/cpu/kernels/compressed/entries.h"
#include "backends/cpu/kernels/compressed/kernels.h"

namespace trivet::cpu::compressed {
namespace {

constexpr int kMostHeadsTogether = 8;

/// The online softmax of one head of one token.
class AttendingHead {
 public:
  void start(const CompressedAttentionOp& op, ptrdiff_t token, int head, const Rotation& rotation) {
    const float* given = op.q + (token * op.heads + head) * op.size;
    Floats squares{};
    for (int i = 0; i < op.size; i += kLanes) squares += load<Floats>(given + i) * load<Floats>(given + i);
    const float factor =
        op.scale / std::sqrt(sum_of_lanes(squares) / static_cast<float>(op.size) + op.norm.epsilon);
    for (int i = 0; i < op.size; i += kLanes) store(load<Floats>(given + i) * factor, &query_[i]);
    rotation.apply(query_.data(), op.size);
    std::fill_n(sum_.begin(), op.size, 0.0F);
    largest_ = op.sinks[head];
    total_ = 1;
  }

  /// Adds the first `count` entries of the tile to the softmax.
  void see(const EntryTile& tile, int count) {
    EntryTile::Scores weights = tile.dots(query_.data());
    for (int i = count; i < EntryTile::kEntries; ++i) weights[i / kLanes][i % kLanes] = -INFINITY;
    float top = largest_;
    for (const Floats& scores : weights) top = std::max(top, largest_lane(scores));
    const float shrink = exp_of_negative(splat(largest_ - top))[0];
    largest_ = top;
    total_ *= shrink;
    for (Floats& scores : weights) {
      scores = exp_of_negative(scores - top);
      total_ += sum_of_lanes(scores);
    }
    tile.add_to(sum_.data(), shrink, weights);
  }

  void finish(int size, const Rotation& rotation, float* out) const {
    for (int i = 0; i < size; i += kLanes) store(load<Floats>(&sum_[i]) / total_, out + i);
    rotation.undo(out, size);
  }

 private:
  Entry query_;
  Entry sum_;
  float largest_ = 0;
  float total_ = 0;
};

void attend_with_heads(const CompressedAttentionOp& op, int token, int first_head, int count) {
  const Rotation rotation(op.rope, op.batch.positions[token]);
  const SeenEntries seen(op, token);
  std::array<AttendingHead, kMostHeadsTogether> heads;
  for (int i = 0; i < count; ++i) heads[i].start(op, token, first_head + i, rotation);
  for (int first = 0; first < seen.size(); first += EntryTile::kEntries) {
    const EntryTile tile(op.size, seen.size() - first, [&](int i) { return seen[first + i]; });
    for (int i = 0; i < count; ++i) heads[i].see(tile, seen.size() - first);
  }
  for (int i = 0; i < count; ++i) heads[i].finish(op.size, rotation, op.out_at(token, first_head + i));
}

}  // namespace

void attention(const CompressedAttentionOp& op, ThreadPool& pool) {
  const RaggedBatch& batch = op.batch;
  pool.parallel_for(batch.tokens, [&](int token) {
    store_entry(op.kv + static_cast<ptrdiff_t>(token) * op.size, op.size, op.norm,
                Rotation(op.rope, batch.positions[token]), op.own_entry(token));
  });

  const int together = std::clamp(batch.tokens * op.heads / pool.size(), 1, kMostHeadsTogether);
  const int parts = ceil_div(op.heads, together);
  pool.parallel_for(batch.tokens * parts, [&](int item) {
    const int first_head = item % parts * together;
    attend_with_heads(op, item / parts, first_head, std::min(together, op.heads - first_head));
  });

  for (int token = 0; token < batch.tokens; ++token) {
    if (op.stays_recent(token))
      std::copy_n(op.own_entry(token), op.size,
                  op.recent_entry(batch.sequence_of[token], batch.positions[token]));
  }
}

}  // namespace trivet::cpu::compressed
