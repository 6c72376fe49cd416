#include "engine/plan/device_budget.h"

#include <algorithm>
#include <vector>

#include "device/buffer.h"

namespace trivet {
namespace {

constexpr uint64_t kMiB = uint64_t{1} << 20;

/// The memory left to the driver: for the kernels' code, recordings, and the driver's own tables.
uint64_t driver_share(uint64_t memory) { return std::min(memory / 16, 512 * kMiB); }

/// The memory left to a desktop and its programs, where the driver does not report what they hold.
uint64_t unreported_share(uint64_t memory) { return std::min(memory / 16, 1024 * kMiB); }

}  // namespace

DeviceBudget DeviceBudget::without(uint64_t bytes) const {
  DeviceBudget rest = *this;
  rest.available -= std::min(available, bytes);
  rest.limit -= std::min(limit, bytes);
  return rest;
}

DeviceBudget budget_of(Device& device, uint64_t held) {
  const DeviceInfo& info = device.info();
  // Drivers that do not track free memory answer with nothing, zero or the total.
  const uint64_t reported = device.free_memory().value_or(0);
  const bool is_credible = info.kind == DeviceKind::Cpu || (reported > 0 && reported < info.memory);
  const uint64_t taken = std::min(info.memory, held + unreported_share(info.memory));
  const uint64_t free = is_credible ? reported : info.memory - taken;
  return {.name = info.name,
          .device = &device,
          .layout = &device.layout(),
          .max_allocation = info.max_allocation > 0 ? info.max_allocation : info.memory,
          .available = free - std::min(free, driver_share(info.memory)),
          .limit = is_credible ? reported : info.memory,
          .draws_on_host = draws_on_host(info),
          .is_cpu = info.kind == DeviceKind::Cpu,
          .reads_pinned_memory = info.reads_pinned_memory,
          .memory = info.memory};
}

DeviceBudget stated_budget(uint64_t memory, const Layout& layout) {
  return {.name = "GPU",
          .layout = &layout,
          .max_allocation = memory,
          .available = memory - driver_share(memory),
          .limit = memory,
          .memory = memory};
}

DeviceBudget probed(DeviceBudget budget, uint64_t wanted) {
  std::vector<Buffer> held;
  uint64_t given = 0;
  uint64_t piece = std::min(budget.max_allocation, wanted);
  while (given < wanted && piece > wanted / 256) {
    try {
      held.emplace_back(*budget.device, std::min(piece, wanted - given));
      given += held.back().span().size;
    } catch (const OutOfMemory&) {
      piece /= 2;
    }
  }
  if (!held.empty()) budget.max_allocation = held.front().span().size;
  if (given < wanted) {
    budget.limit = given;
    budget.available = given - driver_share(given);
  }
  return budget;
}

}  // namespace trivet
