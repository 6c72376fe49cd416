#include "image/tiled_image.h"

#include <openssl/sha.h>

#include <set>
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
  if (!tiles_.empty()) return tiles_;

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
  return tiles_ = std::move(made);
}

void TiledImage::check() const {
  constexpr size_t kMaxRemembered = 4096;
  static std::mutex mutex;
  static std::set<Digest> passed;
  if (const std::scoped_lock lock(mutex); passed.contains(digest_)) return;
  tiles();
  const std::scoped_lock lock(mutex);
  if (passed.size() == kMaxRemembered) passed.clear();
  passed.insert(digest_);
}

}  // namespace trivet
