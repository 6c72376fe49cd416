#pragma once

#include <vector>

#include "models/weights/tensor_part.h"

namespace trivet {

struct HeadShard {
  Range heads;
  Range kv_heads;
};

/// One device's part of every layer in a row split. The default is the whole.
struct Shard {
  int index = 0;
  /// How much each device takes, relative to the others.
  std::vector<float> shares{1};

  /// This device's part of `total`, cut at multiples of `granule`. It may be empty.
  Range of(int total, int granule = 1) const;
  /// Query heads, cut at multiples of `granule`, and the KV heads that they read. With fewer KV heads than
  /// devices, several devices keep the same one.
  HeadShard of_heads(int heads, int kv_heads, int granule) const;
};

}  // namespace trivet
