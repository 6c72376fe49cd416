#pragma once

#include <string>
#include <vector>

#include "self_check/kernel_cache.h"
#include "self_check/needs.h"

namespace trivet {

/// Runs the cases of `needs` that `record` lacks, and adds their outcome to it. Warns if the variant is not
/// sound. Throws if the portable kernel fails the same case, since then the device is at fault.
bool passes_self_check(Device& device, const KernelVariant& variant, const KernelNeeds& needs,
                       KernelRecord& record);

/// In each role the first sound variant of those that TRIVET_KERNELS names or, without that variable, of the
/// tuned winner and the preferred ones. A role without one is left portable.
std::vector<std::string> first_passing_variants(Device& device, const KernelNeeds& needs,
                                                KernelRecord& record);

/// Those variants, and the fastest way to launch them. What the cache lacks is found out now, and kept.
StreamOptions choose_stream_options(
    Device& device, const KernelNeeds& needs,
    const std::filesystem::path& cache_folder = KernelCache::default_folder());

}  // namespace trivet
