#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ops/ops.h"
#include "ops/reference/rows.h"

namespace trivet::reference {

/// AttentionOp in two steps, over a cache of its own. Of the op's caches only the types are read.
///
/// Keys and values are rounded as the cache's type says. Queries and softmax weights keep 11 bits.
class Attention {
 public:
  void store(const AttentionOp& op);
  /// [tokens][heads][value_head_size()]. Call it after `store`.
  std::vector<Estimate> attend(const AttentionOp& op) const;

 private:
  /// One position of one KV head.
  struct Entry {
    Row key;
    Row value;
  };

  Row attend_head(const AttentionOp& op, int token, int head) const;

  std::map<int64_t, Entry> entries_;
};

}  // namespace trivet::reference
