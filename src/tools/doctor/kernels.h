#pragma once

#include <functional>

#include "device/device.h"
#include "self_check/needs.h"
#include "tools/doctor/finding.h"

namespace trivet {

/// Every weight format, and the usual head sizes with both cache types.
KernelNeeds every_need();

/// Checks the portable kernels and all variants against the reference ops. Compiling can take minutes, so
/// each kernel is reported when it is done.
void examine_kernels(Device& device, const KernelNeeds& needs,
                     const std::function<void(const Finding&)>& report);

}  // namespace trivet
