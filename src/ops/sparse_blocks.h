// Block-sparse attention, in which an indexer has chosen what each token sees.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace trivet {

/// Cuts positions into blocks. A token sees its chosen ones among the blocks that are complete at its
/// position, and its own block if that is incomplete.
struct SparseBlocks {
  /// The head sizes for which GPUs have a kernel.
  static constexpr int kMinHeadSize = 130;
  static constexpr int kMaxHeadSize = 256;

  /// [tokens][count], rising, or null for dense attention. If a token has no more than `count` complete
  /// blocks, its row starts with all of them.
  const int32_t* chosen = nullptr;
  int count = 0;
  int size = 1;  ///< of a block, in positions: a power of two, and at most kPageTokens
};

/// The positions that one token sees, as a rising list.
class SparsePositions {
 public:
  constexpr SparsePositions(const SparseBlocks& blocks, int token, int position)
      : chosen_(blocks.chosen + static_cast<int64_t>(token) * blocks.count),
        shift_(std::countr_zero(static_cast<uint32_t>(blocks.size))),
        in_blocks_(std::min((position + 1) >> shift_, int{blocks.count}) << shift_),
        left_out_(((position + 1) >> shift_ << shift_) - in_blocks_),
        size_(position + 1 - left_out_) {}

  /// Does not read the chosen blocks.
  constexpr int size() const { return size_; }

  constexpr int operator()(int index) const {
    if (index >= in_blocks_) return index + left_out_;
    return chosen_[index >> shift_] << shift_ | (index & ((1 << shift_) - 1));
  }

 private:
  const int32_t* chosen_;
  int shift_;
  int in_blocks_;
  int left_out_;
  int size_;
};

}  // namespace trivet
