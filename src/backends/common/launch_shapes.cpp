#include "backends/common/launch_shapes.h"

#include <algorithm>
#include <bit>

namespace trivet::common {

std::vector<LaunchShape> launch_shapes_for(const kernels::Cores& cores) {
  constexpr int kWidestSubGroup = 64;
  constexpr int kMostGroups = 8;
  const auto largest =
      static_cast<int>(std::bit_floor<unsigned>(std::min(cores.largest_group, cores.threads)));
  std::vector<LaunchShape> shapes;
  for (const int on_core : {cores.threads, 2 * cores.threads, 4 * cores.threads, cores.threads / 2}) {
    for (const int threads : {largest, largest / 2, largest / 4}) {
      const int groups = on_core / threads;
      const bool is_sensible = threads >= kWidestSubGroup && groups >= 1 && groups <= kMostGroups;
      if (is_sensible || shapes.empty()) shapes.push_back({threads, groups});
    }
  }
  return shapes;
}

}  // namespace trivet::common
