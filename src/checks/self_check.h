#pragma once

#include <string>
#include <vector>

#include "checks/kernel_cache.h"
#include "checks/needs.h"

namespace trivet {

/// Runs the cases of `needs` that `record` lacks, and adds their outcome to it. Warns if the variant is not
/// sound. Throws if the portable kernel fails the same case, since then the device is at fault.
bool is_sound(Device& device, const KernelVariant& variant, const KernelNeeds& needs, KernelRecord& record);

/// The variants for `StreamOptions`: in each role the first sound one of those that TRIVET_KERNELS names or,
/// without that variable, of the tuned winner and the preferred ones. A role without one is left portable.
std::vector<std::string> choose_variants(
    Device& device, const KernelNeeds& needs,
    const std::filesystem::path& cache_folder = KernelCache::default_folder());

}  // namespace trivet
