#pragma once

#include <span>
#include <vector>

#include "engine/engine.h"
#include "image/tiled_image.h"

namespace trivet {

/// The image tiles in one task's prompt: how they are keyed in the caches, and how they enter a step.
class PromptTiles {
 public:
  /// The spans are in the prompt's order.
  explicit PromptTiles(std::vector<TileSpan> spans) : spans_(std::move(spans)) {}

  /// The tokens as a sequence records them. A tile's tokens become negative numbers, which spell the digest
  /// of its image again and again. The result may point into `storage`.
  std::span<const Token> keyed(std::span<const Token> tokens, std::vector<Token>& storage) const;
  /// Where the first tile starts, or INT_MAX.
  int first_start() const;
  /// Sequence::rope_shift after so many tokens.
  int rope_shift(int size) const;
  /// The first size from `size` on at which a run may end.
  int next_break(int size) const;
  /// How many tokens from `start` make a run, given that `wanted` were asked for. A run holds either text or
  /// one tile, and a bidirectional tile goes to its end.
  int run_size(int start, int wanted) const;

  /// Sets the RoPE shift of such a run's sequence. If the run lies in a tile, gives it its rows, keys and
  /// positions, which last until the next call. The vision tower runs here, once for each tile.
  void complete(TokenRun& run, Engine& engine);

 private:
  /// The first tile that ends after `position`, or null.
  const TileSpan* tile_from(int position) const;
  void encode(const TileSpan& tile, Engine& engine);

  std::vector<TileSpan> spans_;
  /// The tile that is being read, and TokenRun's arrays for all of it.
  const TileSpan* encoded_ = nullptr;
  std::vector<float> rows_;
  std::vector<Token> keys_;
  std::vector<int32_t> times_;
  std::vector<int32_t> grid_rows_;
  std::vector<int32_t> grid_columns_;
};

}  // namespace trivet
