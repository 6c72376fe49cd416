#pragma once

namespace trivet {

/// How decode's products are spread over a GPU. It changes their speed, and never a result's bits.
struct LaunchShape {
  int threads = 256;  ///< in a work-group
  int groups_per_core = 1;

  bool operator==(const LaunchShape&) const = default;
};

}  // namespace trivet
