#pragma once

namespace trivet {

/// How a matvec is spread over a GPU. It changes the speed, and never the result.
struct LaunchShape {
  int threads = 256;  ///< in a work-group
  int groups_per_core = 1;

  bool operator==(const LaunchShape&) const = default;
};

}  // namespace trivet
