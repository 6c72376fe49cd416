#pragma once

#include <cstdint>

namespace trivet {

/// Where the experts were computed that tokens chose, in the layers whose experts are in host memory.
struct ExpertCounts {
  uint64_t hits = 0;    ///< on the device, from its cache
  uint64_t copied = 0;  ///< on the device, after a copy across the bus
  uint64_t on_cpu = 0;

  uint64_t total() const { return hits + copied + on_cpu; }

  ExpertCounts& operator+=(const ExpertCounts& more) {
    hits += more.hits;
    copied += more.copied;
    on_cpu += more.on_cpu;
    return *this;
  }

  ExpertCounts since(const ExpertCounts& earlier) const {
    return {hits - earlier.hits, copied - earlier.copied, on_cpu - earlier.on_cpu};
  }
};

}  // namespace trivet
