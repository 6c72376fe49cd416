#include "image/tiled_image.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <utility>

#include "image/decode.h"

namespace trivet {

TiledImage::TiledImage(std::string file, const ImageFormat& format)
    : file_(std::move(file)), size_(measure_image(file_)), tiling_(format.tiling(size_)) {
  SHA256(reinterpret_cast<const unsigned char*>(file_.data()), file_.size(),
         reinterpret_cast<unsigned char*>(digest_.data()));
}

const std::vector<Image>& TiledImage::tiles() const {
  const std::scoped_lock own_lock(mutex_);
  if (tiles_ != nullptr) return *tiles_;
  std::string key = fmt::format("{} {}", digest_, static_cast<int>(tiling_.filter));
  for (const Extent size : tiling_.sizes) key += fmt::format(" {}x{}", size.width, size.height);
  size_t bytes = 0;
  for (const Tile& tile : tiling_.tiles) {
    key += fmt::format(", {} {} {}x{}", tile.x, tile.y, tile.size.width, tile.size.height);
    bytes += tile.size.area() * Image::kChannels;
  }
  tiles_ = find_or_make_tiles(key, bytes, [this] { return make_tiles(); });
  return *tiles_;
}

std::vector<Image> TiledImage::make_tiles() const {
  // A small file can hold gigabytes of pixels, so the process decodes one large image at a time.
  constexpr int64_t kLargePixels = 20'000'000;
  static std::mutex large_images;
  std::unique_lock turn(large_images, std::defer_lock);
  if (size_.area() > kLargePixels) turn.lock();

  Image image = decode_image(file_, tiling_.sizes.front());
  for (const Extent size : tiling_.sizes) image = resize(std::move(image), size, tiling_.filter);
  std::vector<Image> made;
  made.reserve(tiling_.tiles.size());
  for (const Tile& tile : tiling_.tiles)
    made.push_back(resize(crop(image, tile.x, tile.y, tile.part), tile.size, tiling_.filter));
  return made;
}

}  // namespace trivet
