#include "image/tile_store.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <new>

namespace trivet {
namespace {

/// A file of a hundred bytes can become megabytes of tiles, and many requests may wait at once.
constexpr size_t kMaxTileBytes = size_t{2} << 30;
/// The part of that which may be kept for later turns.
constexpr size_t kMaxRecentTileBytes = size_t{256} << 20;
constexpr size_t kMaxRecentImages = 256;

std::atomic<size_t> live_tile_bytes = 0;

/// Tiles, which count against the budget from before they are made.
struct CountedTiles {
  explicit CountedTiles(size_t size) : bytes(size) { live_tile_bytes += bytes; }
  CountedTiles(const CountedTiles&) = delete;
  CountedTiles& operator=(const CountedTiles&) = delete;
  ~CountedTiles() { live_tile_bytes -= bytes; }

  size_t bytes;
  std::string key;
  std::vector<Image> tiles;
};

class RecentTiles {
 public:
  std::shared_ptr<const CountedTiles> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(entries_, [&](const auto& entry) { return entry->key == key; });
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return entries_.front();
  }

  void add(const std::shared_ptr<const CountedTiles>& tiles) {
    const std::scoped_lock lock(mutex_);
    entries_.push_front(tiles);
    for (bytes_ += tiles->bytes; bytes_ > kMaxRecentTileBytes || entries_.size() > kMaxRecentImages;
         entries_.pop_back())
      bytes_ -= entries_.back()->bytes;
  }

 private:
  std::mutex mutex_;
  /// The most recently used first.
  std::list<std::shared_ptr<const CountedTiles>> entries_;
  size_t bytes_ = 0;
};

}  // namespace

SharedTiles find_or_make_tiles(const std::string& key, size_t bytes,
                               const std::function<std::vector<Image>()>& make) {
  static RecentTiles recent;
  if (const auto found = recent.find(key)) return {found, &found->tiles};
  const auto made = std::make_shared<CountedTiles>(bytes);
  if (live_tile_bytes > kMaxTileBytes) throw std::bad_alloc();
  made->key = key;
  made->tiles = make();
  recent.add(made);
  return {made, &made->tiles};
}

}  // namespace trivet
