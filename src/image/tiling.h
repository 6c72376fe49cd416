// How a model takes images: as tiles, each of which its vision tower turns into a grid of tokens.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "image/resize.h"

namespace trivet {

struct Tile {
  /// The part of the resized image that the tile shows.
  int x = 0;
  int y = 0;
  Extent part;
  /// In pixels. If it differs from `part`, that is resized again.
  Extent size;
  /// What the prompt has before the tile's tokens. It may spell control tokens.
  std::string text_before;
};

struct Tiling {
  /// The image is resized to each of these in turn.
  std::vector<Extent> sizes;
  ResizeFilter filter = ResizeFilter::Bicubic;
  std::vector<Tile> tiles;
  /// Starts with a control token.
  std::string text_after;

  /// The whole image as one tile, between two texts.
  static Tiling whole(Extent size, ResizeFilter filter, std::string before, std::string after) {
    return {{size}, filter, {{0, 0, size, size, std::move(before)}}, std::move(after)};
  }
};

struct ImageFormat {
  /// Takes the upright size of an image.
  std::function<Tiling(Extent)> tiling;
  /// The side of the square of pixels that one token stands for.
  int token_side = 0;
  /// The most tokens of one tile.
  int max_tile_tokens = 0;
  /// Spellings of the control token whose embeddings a tile's rows replace, and of one that opens an image. A
  /// vocabulary may lack the first.
  std::string placeholder;
  std::string opening;
  /// Whether the model's chat template trims each text that lies beside an image.
  bool trims_text = false;
  /// Whether the tokens of a tile see each other both ways.
  bool is_bidirectional = false;
  /// Whether RoPE turns the tokens of a tile by their rows and columns (M-RoPE).
  bool has_grid_positions = false;
};

}  // namespace trivet
