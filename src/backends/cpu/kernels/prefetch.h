#pragma once

#include <cstddef>

#include "base/arithmetic.h"

namespace trivet::cpu {

inline constexpr ptrdiff_t kCacheLine = 64;

/// How far ahead of their use weights are asked for. A processor's own prefetcher stops at every page.
inline constexpr ptrdiff_t kPrefetchDistance = 4096;

/// Asks for a line to be brought to the second cache. Any address is harmless.
inline void prefetch(const std::byte* line) { __builtin_prefetch(line, 0, 2); }

/// Asks for one of kShares parts of the kBytes that lie kPrefetchDistance past `weights`. Requests that are
/// spread among the arithmetic do not stall it.
template <ptrdiff_t kBytes, int kShares>
void prefetch_share(const std::byte* weights, int share) {
  constexpr ptrdiff_t kLines = ceil_div(kBytes, kCacheLine);
  const ptrdiff_t end = kLines * (share + 1) / kShares;
#pragma GCC unroll 64
  for (ptrdiff_t line = kLines * share / kShares; line < end; ++line) {
    prefetch(weights + kPrefetchDistance + line * kCacheLine);
  }
}

}  // namespace trivet::cpu
