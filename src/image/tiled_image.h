#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "image/tile_store.h"
#include "image/tiling.h"

namespace trivet {

/// An image file and its tiling. It is decoded only when a tile is needed. Any thread may use it.
class TiledImage {
 public:
  /// The SHA-256 of the file.
  using Digest = std::array<uint32_t, 8>;

  /// Reads only the header, and throws as `measure_image` does.
  TiledImage(std::string file, const ImageFormat& format);

  Extent size() const { return size_; }
  const Tiling& tiling() const { return tiling_; }
  const Digest& digest() const { return digest_; }
  /// The first call decodes the file, unless `find_or_make_tiles` has them. It throws if the file is damaged.
  const std::vector<Image>& tiles() const;

 private:
  std::vector<Image> make_tiles() const;

  std::string file_;
  Extent size_;
  Tiling tiling_;
  Digest digest_{};
  mutable std::mutex mutex_;
  mutable SharedTiles tiles_;
};

/// The tokens of a prompt that stand for one tile.
struct TileSpan {
  int start = 0;
  /// In tokens, which go row after row.
  Extent grid;
  std::shared_ptr<const TiledImage> image;
  int tile = 0;
  /// As in ImageFormat.
  bool is_bidirectional = false;
  bool has_grid_positions = false;

  static TileSpan of(const std::shared_ptr<const TiledImage>& whole, int index, const ImageFormat& format,
                     int first) {
    return {first,
            whole->tiling().tiles.at(index).size.over(format.token_side),
            whole,
            index,
            format.is_bidirectional,
            format.has_grid_positions};
  }

  int size() const { return grid.width * grid.height; }
  int end() const { return start + size(); }
};

}  // namespace trivet
