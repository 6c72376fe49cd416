#include "models/weights/shard.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"

namespace trivet {

Range Shard::of(int total, int granule) const {
  const double whole = std::accumulate(shares.begin(), shares.end(), 0.0);
  const auto start_of = [&](int device) {
    const double before = std::accumulate(shares.begin(), shares.begin() + device, 0.0);
    return std::min(total,
                    granule * static_cast<int>(std::lround(ceil_div(total, granule) * before / whole)));
  };
  return {start_of(index), start_of(index + 1) - start_of(index)};
}

HeadShard Shard::of_heads(int heads, int kv_heads, int granule) const {
  const int group = heads / kv_heads;
  const auto devices = static_cast<int>(shares.size());
  if (kv_heads >= devices || group % granule != 0) {
    const Range own = of(kv_heads, std::lcm(group, granule) / group);
    return {own.times(group), own};
  }
  const int kv_head = index * kv_heads / devices;
  const auto first_device = [&](int head) { return ceil_div(head * devices, kv_heads); };
  const Shard within{index - first_device(kv_head),
                     {shares.begin() + first_device(kv_head), shares.begin() + first_device(kv_head + 1)}};
  const Range own = within.of(group, granule);
  return {{kv_head * group + own.first, own.count}, {kv_head, own.count > 0 ? 1 : 0}};
}

}  // namespace trivet
