// How a matmul's output is divided among threads.
#pragma once

#include <algorithm>

#include "backends/cpu/kernels/matmul/multiply.h"
#include "base/arithmetic.h"

namespace trivet::cpu {

/// Cuts a matmul into patches. No sum spans two patches, so the cut does not affect the results.
class PatchGrid {
 public:
  PatchGrid() = default;
  PatchGrid(int rows, int tokens, int threads)
      : strips_(ceil_div(rows, kStripRows)),
        tokens_(tokens),
        patch_tokens_(ceil_div(tokens, ceil_div(tokens, Patch::kMaxTokens))) {
    // With this many patches each, the threads finish at nearly the same time.
    constexpr int kPatchesPerThread = 16;
    const int even_share = strips_ * ceil_div(tokens, patch_tokens_) / (threads * kPatchesPerThread);
    patch_strips_ = std::clamp(even_share, 1, Patch::kMaxStrips);
  }

  int size() const { return across() * ceil_div(tokens_, patch_tokens_); }

  /// Neighbouring patches have the same tokens, whose inputs thus stay in a thread's cache.
  Patch operator[](int index) const {
    const int strip = index % across() * patch_strips_;
    const int token = index / across() * patch_tokens_;
    return {strip, std::min(patch_strips_, strips_ - strip), token, std::min(patch_tokens_, tokens_ - token)};
  }

 private:
  int across() const { return ceil_div(strips_, patch_strips_); }

  int strips_ = 0;
  int tokens_ = 0;
  int patch_tokens_ = 1;
  int patch_strips_ = 1;
};

/// One vector of a patch's sums, and its position in the matmul's output.
struct OutputVector {
  int strip;
  int token_in_patch;
  int vector;
  ptrdiff_t token;
  int row;

  Floats in(const PatchSums& sums) const { return sums[strip][token_in_patch][vector]; }
};

template <class Work>
void for_each_vector(const Patch& patch, int rows, const Work& work) {
  const int first_row = patch.first_strip * kStripRows;
  const int vectors = std::min(patch.strips * kStripVectors, ceil_div(rows - first_row, kLanes));
  for (int token = 0; token < patch.tokens; ++token) {
    for (int i = 0; i < vectors; ++i) {
      work(OutputVector{i / kStripVectors, token, i % kStripVectors, patch.first_token + token,
                        first_row + i * kLanes});
    }
  }
}

}  // namespace trivet::cpu
