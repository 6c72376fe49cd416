#pragma once

#include <functional>
#include <string_view>

#include "device/variants.h"
#include "self_check/needs.h"

namespace trivet {

/// The best time, in seconds, of the work that `queue` queues. Between waits, the device is given that work
/// once, or as often as fits in some tens of milliseconds.
double best_seconds(Stream& stream, const std::function<void()>& queue);

/// The seconds that a kernel takes for one op of each format or head in `needs`: at the sizes of a model with
/// 8 billion weights on a real GPU, and at small ones elsewhere.
double time_kernel(Device& device, KernelRole role, std::string_view kernel, const KernelNeeds& needs);

/// The operations per second of a prompt's matmul, at the same sizes.
double matmul_rate(Device& device, const StreamOptions& options, TensorType type);

}  // namespace trivet
