#pragma once

#include <cstdint>

namespace trivet {

/// How many tokens speculative decoding guessed, and how many of them the model then chose.
struct GuessCounts {
  uint64_t made = 0;
  uint64_t right = 0;

  void operator+=(const GuessCounts& more) {
    made += more.made;
    right += more.right;
  }
};

}  // namespace trivet
