// DeepSeek-V4's attention, in which a token sees a short window and summaries of the blocks before it.
//
// An entry is one vector that all heads use as both key and value. Entries are kept as F16, in the same
// order on every device. Rotations take adjacent pairs of a vector's last `Rope::dimensions` values, and
// ignore the rope's pairing and magnitude.
#pragma once

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/ops.h"

namespace trivet {

inline constexpr int kMaxEntrySize = 512;
/// The size of an entry is a multiple of this.
inline constexpr int kEntryGranule = 16;

/// An op's state for each sequence, indexed by RaggedBatch::slots.
template <class Value>
struct SequenceSlots {
  Value* slots = nullptr;
  size_t slot_bytes = 0;  ///< a multiple of 16

  constexpr Value* of(const RaggedBatch& batch, int sequence) const {
    return slots + slot_bytes / sizeof(Value) * batch.slots[sequence];
  }
};

/// One entry for each block of `ratio` positions. It lies in the page of the block's last position, since
/// earlier pages may be shared with other sequences by the time that it is written.
struct PagedEntries {
  uint16_t* pages = nullptr;
  int size = 0;
  int ratio = 0;  ///< a power of two, or 0 if there are no entries

  constexpr int per_page() const { return ceil_div(kPageTokens, ratio); }
  constexpr size_t page_bytes() const { return sizeof(uint16_t) * per_page() * size; }
  /// How many blocks the first `positions` positions fill.
  constexpr int count(int positions) const { return ratio == 0 ? 0 : positions / ratio; }

  constexpr uint16_t* at(const RaggedBatch& batch, int sequence, int entry) const {
    const int64_t page =
        batch.page_table[sequence * batch.page_table_stride + ((entry + 1) * ratio - 1) / kPageTokens];
    return pages + (page * per_page() + (entry & (per_page() - 1))) * size;
  }
};

/// Stores the entries of the blocks that the batch completes. Each channel of an entry is the mean of its
/// block's values, weighted by the softmax of score + position_bias[position % ratio]. The entry is then
/// normalized, and rotated by the block's first position. The result does not depend on how the block is
/// divided among steps.
///
/// With two series, a token has two values and scores for each channel. The second series goes to the entry
/// of its own block, and the first to that of the next block.
struct CompressOp {
  RaggedBatch batch;
  int series = 1;                        ///< 1 or 2
  const float* values = nullptr;         ///< [tokens][series][entries.size]
  const float* scores = nullptr;         ///< as values
  const float* position_bias = nullptr;  ///< [entries.ratio][series][entries.size]
  RmsNorm norm;                          ///< its weight is required
  Rope rope;
  SequenceSlots<float> unfinished;  ///< a slot has `state_bytes`
  PagedEntries entries;

  /// For each channel of an unfinished entry: the largest score, the sum of weights and the weighted sum.
  constexpr size_t state_bytes() const { return sizeof(float) * 3 * series * entries.size; }
  /// The first position that goes into an entry.
  constexpr int start_of(int entry) const { return std::max(0, entry + 1 - series) * entries.ratio; }
};

/// The indexer. A token scores each complete block with the sum over heads of
/// head_weight * relu(rotated query . key), and keeps the best `count`, the earlier among equals.
struct ChooseEntriesOp {
  static constexpr int kMaxHeads = 64;
  static constexpr int kMaxKeySize = 128;

  RaggedBatch batch;
  int heads = 0;
  float* queries = nullptr;             ///< [tokens][heads][keys.size]; the op may overwrite it
  const float* head_weights = nullptr;  ///< [tokens][heads], or null for ones
  Rope rope;
  PagedEntries keys;
  int count = 0;
  /// [tokens][count], rising. A token that sees fewer blocks gets all of them, and the rest of its row is not
  /// written.
  int32_t* chosen = nullptr;
  int most_entries = 1;  ///< the most blocks that any sequence has
  /// Scratch, [score_rows][most_entries]. A batch with more tokens is taken in several rounds.
  float* scores = nullptr;
  int score_rows = 1;

  constexpr float head_weight(int64_t token, int head) const {
    return head_weights != nullptr ? head_weights[token * heads + head] : 1.0F;
  }
};

/// A token attends to the entries of its latest `window` positions, its own among them, and to those of
/// the complete blocks, in one softmax. The result is rotated back by the token's position.
///
/// A token's own entry is rotate(norm(kv)). Each query is normalized without a weight, and rotated.
struct CompressedAttentionOp {
  /// How the GPU kernels cut the work, which decides the size of the scratch.
  static constexpr int kHeadsPerGroup = 8;
  static constexpr int kSplitGroups = 256;

  RaggedBatch batch;
  int heads = 0;
  int size = 0;               ///< of a head and of an entry
  const float* q = nullptr;   ///< [tokens][heads][size]
  const float* kv = nullptr;  ///< [tokens][size]
  RmsNorm norm;               ///< its weight is required; its epsilon serves the queries too
  Rope rope;
  float scale = 1;
  const float* sinks = nullptr;  ///< [heads], as in AttentionOp
  int window = 0;
  SequenceSlots<uint16_t> recent;  ///< a ring of `state_bytes`: position p is entry p % window
  PagedEntries blocks;
  /// If not null, a token sees only the blocks that a ChooseEntriesOp has put here.
  const int32_t* chosen = nullptr;
  int chosen_count = 0;
  int groups = 1;        ///< divides `heads`
  float* out = nullptr;  ///< [groups][tokens][heads / groups][size]
  /// Scratch, [tokens][size]. A long run would overwrite ring entries that its first tokens still need, so
  /// its own entries wait here until all tokens have attended.
  uint16_t* own_entries = nullptr;
  /// Scratch of `partial_bytes`, for the sums of work-groups that share a token.
  float* partials = nullptr;

  constexpr size_t state_bytes() const { return sizeof(uint16_t) * window * size; }
  /// A partial result is `size` sums, followed by its softmax's maximum and total.
  constexpr int partial_floats() const { return size + 4; }
  constexpr size_t partial_bytes() const {
    return sizeof(float) * kSplitGroups * kHeadsPerGroup * partial_floats();
  }

  constexpr uint16_t* own_entry(int token) const { return own_entries + static_cast<int64_t>(token) * size; }
  constexpr uint16_t* recent_entry(int sequence, int position) const {
    return recent.of(batch, sequence) + position % window * size;
  }
  /// Whether the token is in the window of its run's last one.
  constexpr bool stays_recent(int token) const {
    return batch.positions[token] >= 0 && batch.run_starts[batch.sequence_of[token] + 1] - token <= window;
  }
  constexpr float* out_at(int token, int head) const {
    const int together = heads / groups;
    return out +
           ((static_cast<int64_t>(head / together) * batch.tokens + token) * together + head % together) *
               size;
  }
};

/// The entries that a token attends to, as one list: the window from its end, and then the blocks.
class SeenEntries {
 public:
  constexpr SeenEntries(const CompressedAttentionOp& op, int token)
      : op_(op),
        token_(token),
        sequence_(op.batch.sequence_of[token]),
        position_(op.batch.positions[token]),
        in_window_(std::min(position_ + 1, op.window)) {}

  constexpr int size() const {
    const int blocks = op_.blocks.count(position_ + 1);
    return in_window_ + (op_.chosen != nullptr ? std::min(blocks, op_.chosen_count) : blocks);
  }

  constexpr const uint16_t* operator[](int index) const {
    if (index < in_window_) {
      const bool in_run = token_ - index >= op_.batch.run_starts[sequence_];
      return in_run ? op_.own_entry(token_ - index) : op_.recent_entry(sequence_, position_ - index);
    }
    const int block = index - in_window_;
    const int64_t row = static_cast<int64_t>(token_) * op_.chosen_count;
    return op_.blocks.at(op_.batch, sequence_, op_.chosen != nullptr ? op_.chosen[row + block] : block);
  }

 private:
  const CompressedAttentionOp& op_;
  int token_;
  int sequence_;
  int position_;
  int in_window_;
};

/// A block-diagonal matmul: each group's outputs are its own matrix times its own inputs. Rounds as
/// ProjectOp does.
struct GroupedProjectOp {
  static constexpr int kMaxGroups = 16;

  const float* x = nullptr;  ///< [groups][tokens][shape.columns]
  int tokens = 0;
  int groups = 0;
  Matrix shape;  ///< of every group's matrix; its data is not read
  std::array<const std::byte*, kMaxGroups> weights{};
  float* out = nullptr;  ///< [tokens][groups][shape.rows]
};

class CompressedOps {
 public:
  virtual ~CompressedOps() = default;

  virtual void compress(const CompressOp& op) = 0;
  virtual void choose_entries(const ChooseEntriesOp& op) = 0;
  virtual void attention(const CompressedAttentionOp& op) = 0;
  /// Does nothing and returns false, unless the backend has a faster way than a ProjectOp for each group.
  virtual bool try_project(const GroupedProjectOp& /*op*/) { return false; }
};

}  // namespace trivet
