#include "image/decode.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "image/colors.h"
#include "image/formats/decoder.h"
#include "image/orientation.h"

namespace trivet {
namespace {

struct FileFormat {
  std::string_view media_type;
  size_t signature_offset;
  std::string_view signature;
  std::unique_ptr<ImageDecoder> (*open)(std::string_view file);
};

constexpr std::array<FileFormat, 3> kFileFormats{{{"image/png", 0, "\x89PNG\r\n", open_png},
                                                  {"image/jpeg", 0, "\xFF\xD8\xFF", open_jpeg},
                                                  {"image/webp", 8, "WEBPVP8", open_webp}}};

const FileFormat* format_of(std::string_view file) {
  for (const FileFormat& format : kFileFormats) {
    if (file.substr(std::min(format.signature_offset, file.size())).starts_with(format.signature))
      return &format;
  }
  return nullptr;
}

std::unique_ptr<ImageDecoder> open_decoder(std::string_view file) {
  const FileFormat* format = format_of(file);
  if (format == nullptr) fail("it is not a PNG, JPEG or WebP file; convert it to one of those");
  std::unique_ptr<ImageDecoder> decoder = format->open(file);
  const int64_t limit = decoder->header.is_held_whole ? kMaxPixelsHeldWhole : kMaxImagePixels;
  if (const Extent size = decoder->header.size; size.area() > limit) {
    fail("it has {} x {} pixels, which is more than the limit of {} million; scale it down", size.width,
         size.height, limit / 1'000'000);
  }
  return decoder;
}

}  // namespace

std::string_view image_media_type(std::string_view file) {
  const FileFormat* format = format_of(file);
  return format != nullptr ? format->media_type : "";
}

Extent measure_image(std::string_view file) {
  const std::unique_ptr<ImageDecoder> decoder = open_decoder(file);
  return Orientation::of_exif(decoder->header.exif).turn(decoder->header.size);
}

Image decode_image(std::string_view file, Extent needed) {
  const std::unique_ptr<ImageDecoder> decoder = open_decoder(file);
  const Orientation orientation = Orientation::of_exif(decoder->header.exif);
  decoder->shrink_towards(orientation.turn(needed).times(2));
  const Extent stored = decoder->header.size;
  const ColorConverter colors(decoder->header);
  Image image(orientation.turn(stored));
  int y = 0;
  decoder->decode([&](uint8_t* row) {
    colors.convert(row);
    for (int x = 0; x < stored.width; ++x)
      std::copy_n(row + x * kDecodedChannels, Image::kChannels, orientation.place(image, x, y));
    ++y;
  });
  return image;
}

}  // namespace trivet
