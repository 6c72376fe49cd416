// Reads PNG, JPEG and WebP files as a person sees them: upright, in sRGB, and on white where they are
// transparent. Errors start with "it", so that the caller can name the image before them.
#pragma once

#include <cstdint>
#include <string_view>

#include "image/image.h"

namespace trivet {

/// Above the 200 million of the largest phone cameras.
inline constexpr int64_t kMaxImagePixels = 250'000'000;
/// For WebP, progressive JPEG and interlaced PNG, which take several times the memory to decode.
inline constexpr int64_t kMaxPixelsHeldWhole = 70'000'000;

/// Such as "image/png", by the file's first bytes. Empty if it is none of the three formats.
std::string_view image_media_type(std::string_view file);

/// The upright size, from the header alone. Throws for another format, or for too many pixels.
Extent measure_image(std::string_view file);

/// A large JPEG file comes out smaller than `measure_image` says, but at least twice as large as `needed`.
Image decode_image(std::string_view file, Extent needed);

}  // namespace trivet
