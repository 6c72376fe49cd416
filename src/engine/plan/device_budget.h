#pragma once

#include <cstdint>
#include <string>

#include "device/device.h"

namespace trivet {

/// What planning needs to know of a device, which may be a real one or only a stated size.
struct DeviceBudget {
  std::string name;
  Device* device = nullptr;  ///< null for a stated size, and on another rank
  const Layout* layout = nullptr;
  uint64_t max_allocation = 0;
  /// What a plan aims to stay within. It leaves room for the driver and for other programs.
  uint64_t available = 0;
  /// The free memory, or the total if the driver reports none. A plan goes past `available` only if it must.
  uint64_t limit = 0;
  /// Its memory is carved from the host's, as an integrated GPU's is.
  bool draws_on_host = false;
  bool is_cpu = false;
  /// If not, experts in host memory are pageable, and reach the device only by copies.
  bool reads_pinned_memory = true;
  uint64_t memory = 0;  ///< the device's total
  /// The MPI rank that has the device.
  int rank = 0;
  /// Whether it has refused to pin the experts of a plan.
  bool pins_little = false;

  /// The budget that is left after `bytes` more are taken.
  DeviceBudget without(uint64_t bytes) const;
};

/// `held` is what this process has allocated there already.
DeviceBudget budget_of(Device& device, uint64_t held = 0);

/// A GPU with `memory` bytes, all of them free.
DeviceBudget stated_budget(uint64_t memory, const Layout& layout);

/// For a device that refused an allocation: finds by trial how much of `wanted` it gives, and in what pieces.
DeviceBudget probed(DeviceBudget budget, uint64_t wanted);

}  // namespace trivet
