#include "tools/tune.h"

#include <algorithm>
#include <cmath>

#include "self_check/self_check.h"

namespace trivet {
namespace {

void tune_launches(Device& device, const KernelNeeds& needs, Tuning& tuning) {
  const TensorType type = typical_format(needs);
  StreamOptions options{.variants = first_passing_variants(device, needs, tuning.record)};
  tuning.graphs = search_graphs(launch_timer(device, type), options);
  options.graphs = tuning.record.graphs = tuning.graphs->graphs;
  tuning.shapes = search_shapes(streaming_timer(device, type).time, device.launch_shapes(), options);
  tuning.record.shapes[shape_key(device, type, *options.variants)] = tuning.shapes.winner;
}

}  // namespace

Tuning tune(Device& device, const KernelNeeds& needs, const KernelTimer& timer) {
  Tuning tuning;
  for (const KernelRole role : kTunedRoles) {
    std::vector<KernelTime> times;
    for (const KernelVariant& variant : device.kernel_variants()) {
      if (variant.role != role) continue;
      KernelTime& time = times.emplace_back(KernelTime{role, variant.name});
      if (passes_self_check(device, variant, needs, tuning.record))
        time.seconds = timer(device, role, variant.name, needs);
    }
    if (times.empty()) continue;
    times.push_back({role, std::string(kPortable), timer(device, role, kPortable, needs)});
    tuning.record.winners[role] = std::ranges::min(times, {}, [](const KernelTime& time) {
                                    return time.seconds.value_or(INFINITY);
                                  }).kernel;
    tuning.times.insert(tuning.times.end(), times.begin(), times.end());
  }
  if (!device.launch_shapes().empty()) tune_launches(device, needs, tuning);
  return tuning;
}

}  // namespace trivet
