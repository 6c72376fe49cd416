#pragma once

#include <algorithm>
#include <cstddef>

#include "base/arithmetic.h"

namespace trivet::cpu {

inline constexpr ptrdiff_t kCacheLine = 64;

/// How many bytes ahead weights are prefetched. The hardware prefetcher stops at every page boundary.
inline constexpr ptrdiff_t kPrefetchDistance = 4096;

/// Prefetches a line into the L2 cache. An invalid address is harmless.
inline void prefetch(const std::byte* line) { __builtin_prefetch(line, 0, 2); }

/// Prefetches one of kShares parts of the kBytes that lie kPrefetchDistance past `weights`. Spreading the
/// prefetches among the arithmetic keeps them from stalling it.
template <ptrdiff_t kBytes, int kShares>
void prefetch_share(const std::byte* weights, int share) {
  constexpr ptrdiff_t kLines = ceil_div(kBytes, kCacheLine);
  const ptrdiff_t end = kLines * (share + 1) / kShares;
#pragma GCC unroll 64
  for (ptrdiff_t line = kLines * share / kShares; line < end; ++line) {
    prefetch(weights + kPrefetchDistance + line * kCacheLine);
  }
}

/// Like `prefetch_share`, for a number of shares that is known only at run time.
class Lookahead {
 public:
  Lookahead(const std::byte* weights, int bytes, int shares)
      : next_(weights + kPrefetchDistance),
        end_(next_ + bytes),
        share_(round_up(ceil_div(bytes, shares), kCacheLine)) {}

  void prefetch_share() {
    for (const std::byte* stop = std::min(next_ + share_, end_); next_ < stop; next_ += kCacheLine)
      prefetch(next_);
  }

 private:
  const std::byte* next_;
  const std::byte* end_;
  ptrdiff_t share_;
};

}  // namespace trivet::cpu
