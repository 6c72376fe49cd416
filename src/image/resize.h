#pragma once

#include <cstdint>

#include "image/image.h"

namespace trivet {

enum class ResizeFilter : uint8_t { Bilinear, Bicubic, Lanczos };

/// Resamples with antialiasing, and rounds as Pillow does, with which the models' training images were made.
Image resize(Image image, Extent size, ResizeFilter filter);

/// The part of this size whose top left pixel is at (x, y).
Image crop(const Image& image, int x, int y, Extent size);

}  // namespace trivet
