#include "checks/tune.h"

#include <algorithm>
#include <cmath>

#include "checks/self_check.h"

namespace trivet {

Tuning tune(Device& device, const KernelNeeds& needs, const KernelTimer& timer) {
  Tuning tuning;
  for (const KernelRole role : kTunedRoles) {
    std::vector<KernelTime> times;
    for (const KernelVariant& variant : device.kernel_variants()) {
      if (variant.role != role) continue;
      KernelTime& time = times.emplace_back(KernelTime{role, variant.name});
      if (is_sound(device, variant, needs, tuning.record))
        time.seconds = timer(device, role, variant.name, needs);
    }
    if (times.empty()) continue;
    times.push_back({role, std::string(kPortable), timer(device, role, kPortable, needs)});
    tuning.record.winners[role] = std::ranges::min(times, {}, [](const KernelTime& time) {
                                    return time.seconds.value_or(INFINITY);
                                  }).kernel;
    tuning.times.insert(tuning.times.end(), times.begin(), times.end());
  }
  return tuning;
}

}  // namespace trivet
