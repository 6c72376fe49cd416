#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "device/stream.h"
#include "engine/cache/cache_array.h"

namespace trivet {

/// Copies items of a pool between a device and pageable host memory. Threads fill or empty one half of the
/// pinned staging buffer while the device copies the other. Consecutive items of an array take one copy.
class StagedCopier {
 public:
  /// Keeps references to both.
  StagedCopier(const CacheArrays& arrays, Stream& stream);

  /// These are CacheMemory's functions.
  void download(CacheKind kind, std::span<const int32_t> items, std::span<std::byte> bytes,
                ThreadPool& threads);
  void upload(CacheKind kind, std::span<const int32_t> items, std::span<const std::byte> bytes,
              ThreadPool& threads);

 private:
  /// What one thread copies at a time, and its offsets in the caller's bytes and in a half.
  struct Piece {
    size_t on_host = 0;
    size_t staged = 0;
    size_t size = 0;
  };

  /// What passes through a half at once. The runs lie there one after another.
  struct Batch {
    std::vector<Piece> pieces;
    std::vector<Span> runs;
    size_t size = 0;
  };

  /// Starts a transfer, which ends by clearing `is_unfinished_`.
  std::vector<Batch> begin(CacheKind kind, std::span<const int32_t> items, size_t host_bytes);
  Span half(int index) const;

  const CacheArrays& arrays_;
  Stream& stream_;
  /// For each half, the end of the last copies that use it.
  std::array<std::unique_ptr<Event>, 2> copied_;
  int next_half_ = 0;
  /// A transfer that threw may have left copies in the stream that no event covers.
  bool is_unfinished_ = false;
};

}  // namespace trivet
