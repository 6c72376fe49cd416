#pragma once

#include <string>
#include <vector>

#include "self_check/kernel_cache.h"
#include "self_check/needs.h"

namespace trivet {

/// Runs the cases of `needs` that `record` lacks, and adds their outcome to it. Warns if the variant fails.
/// Throws if the portable kernel fails the same case, since then the device is at fault.
bool passes_self_check(Device& device, const KernelVariant& variant, const KernelNeeds& needs,
                       KernelRecord& record);

/// For each role, the first variant that passes the self-check, among those that TRIVET_KERNELS names or,
/// without that variable, among the tuned winner and the preferred ones. A role without one stays portable.
std::vector<std::string> first_passing_variants(Device& device, const KernelNeeds& needs,
                                                KernelRecord& record);

/// The passing variants, and the fastest way to launch them. Whatever the kernel cache lacks is measured now,
/// and saved.
StreamOptions choose_stream_options(
    Device& device, const KernelNeeds& needs,
    const std::filesystem::path& cache_folder = KernelCache::default_folder());

}  // namespace trivet
