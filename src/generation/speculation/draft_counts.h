#pragma once

#include <cstdint>

namespace trivet {

/// How many draft tokens were proposed, and how many of them the model accepted.
struct DraftCounts {
  uint64_t drafted = 0;
  uint64_t accepted = 0;

  void operator+=(const DraftCounts& more) {
    drafted += more.drafted;
    accepted += more.accepted;
  }
};

}  // namespace trivet
