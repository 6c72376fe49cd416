#pragma once

#include "self_check/kernel_cache.h"
#include "tools/doctor/finding.h"

namespace trivet {

/// How fast a GPU runs weights of one format, with the kernels and launches that a model would get. They are
/// chosen first if this is the device's first use.
Findings measure_speed(Device& device, TensorType type,
                       const std::filesystem::path& cache_folder = KernelCache::default_folder());

}  // namespace trivet
