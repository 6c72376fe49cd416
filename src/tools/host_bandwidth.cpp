#include "tools/host_bandwidth.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>

#include "base/stopwatch.h"
#include "base/thread_pool.h"

namespace trivet {

double measure_host_bandwidth(int threads) {
  // Together, more than a desktop processor's caches hold.
  constexpr size_t kChunkBytes = size_t{1} << 20;
  constexpr int kChunks = 256;
  constexpr int kPasses = 4;
  ThreadPool pool(threads);
  const auto memory = std::make_unique_for_overwrite<char[]>(kChunks * kChunkBytes);
  pool.parallel_for(kChunks, [&](int chunk) { std::memset(&memory[chunk * kChunkBytes], 1, kChunkBytes); });

  double best = 0;
  for (int pass = 0; pass < kPasses; ++pass) {
    std::atomic<size_t> bytes = 0;
    Stopwatch stopwatch;
    // The C library's search uses the processor's widest loads, and finds no zero.
    pool.parallel_for(kChunks,
                      [&](int chunk) { bytes += strnlen(&memory[chunk * kChunkBytes], kChunkBytes); });
    best = std::max(best, static_cast<double>(bytes) / stopwatch.lap());
  }
  return best;
}

}  // namespace trivet
