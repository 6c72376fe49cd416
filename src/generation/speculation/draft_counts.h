#pragma once

#include <cstdint>

namespace trivet {

/// How many tokens speculative decoding guessed, and how many of them the model then chose.
struct DraftCounts {
  uint64_t drafted = 0;
  uint64_t accepted = 0;

  void operator+=(const DraftCounts& more) {
    drafted += more.drafted;
    accepted += more.accepted;
  }
};

}  // namespace trivet
