#pragma once

#include <string>

#include "image/image.h"

namespace trivet {

/// How a stored image is shown: first transposed, then mirrored.
struct Orientation {
  bool transposes = false;
  bool mirrors_x = false;
  bool mirrors_y = false;

  /// Upright, unless the EXIF block has a valid orientation.
  static Orientation of_exif(std::string exif);

  /// Turns a stored size into the one that is shown, or back.
  Extent turn(Extent size) const { return transposes ? Extent{size.height, size.width} : size; }
  /// The pixel of the upright image at which a stored one is shown.
  uint8_t* place(Image& upright, int stored_x, int stored_y) const {
    const int x = transposes ? stored_y : stored_x;
    const int y = transposes ? stored_x : stored_y;
    return upright.at(mirrors_x ? upright.size.width - 1 - x : x,
                      mirrors_y ? upright.size.height - 1 - y : y);
  }
};

}  // namespace trivet
