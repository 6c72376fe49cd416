// The image formats. Each is a thin layer over its library, and throws an Error with that library's message.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "image/image.h"

namespace trivet {

/// What a file says of its pixels.
struct ImageHeader {
  /// As stored, before any rotation.
  Extent size;
  /// An EXIF block and an ICC profile. Either may be empty.
  std::string exif;
  std::string profile;
  bool is_cmyk = false;
  /// Whether the library holds the whole image in a form of its own while it decodes.
  bool is_held_whole = false;
};

/// Reads the header when it is made. The file's bytes outlive it.
class ImageDecoder {
 public:
  /// Takes a row of RGBA pixels, or of CMYK ones in which 255 is no ink. It may change them.
  using OnRow = std::function<void(uint8_t* pixels)>;

  virtual ~ImageDecoder() = default;

  /// If the format can decode at less than full size, makes `header.size` smaller, but not below `least`.
  virtual void shrink_towards(Extent /*least*/) {}
  /// Gives all rows, from the top. Call it once.
  virtual void decode(const OnRow& on_row) = 0;

  ImageHeader header;
};

/// The bytes of a pixel in a decoder's rows.
inline constexpr size_t kDecodedChannels = 4;

std::unique_ptr<ImageDecoder> open_jpeg(std::string_view file);
std::unique_ptr<ImageDecoder> open_png(std::string_view file);
std::unique_ptr<ImageDecoder> open_webp(std::string_view file);

}  // namespace trivet
