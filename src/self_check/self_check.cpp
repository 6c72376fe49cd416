#include "self_check/self_check.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "device/buffer.h"
#include "self_check/cases.h"
#include "self_check/tuning/launch_search.h"

namespace trivet {
namespace {

/// A variant is compared with the reference, and not with the portable kernel. So the portable kernel, which
/// takes seconds to compile on some devices, need only run when the variant fails.
void check_new_cases(Device& device, const KernelVariant& variant, const KernelNeeds& needs,
                     KernelRecord::Verdict& verdict) {
  for (const KernelCase& test : cases_for(variant.role, needs)) {
    if (std::ranges::count(verdict.passed, test.name) > 0) continue;
    const std::optional<Fault> fault = find_fault(device, variant.name, test);
    if (!fault) {
      verdict.passed.push_back(test.name);
      continue;
    }
    const std::optional<Fault> portable = find_fault(device, kPortable, test);
    // A variant that crashes can leave the device unusable, so that both fail. Recording it lets the next
    // start avoid it.
    if (!portable || (!fault->ran && !portable->ran)) verdict.fault = fault->description;
    if (!portable) return;
    fail(
        "{0} fails its self-check: the kernel '{1}' {2}. The portable kernel fails too; run `trivet doctor "
        "--device {0}`",
        device.info().name, variant.name, fault->description);
  }
}

void save_changes(const KernelCache& cache, const KernelRecord& before, const KernelRecord& after) {
  try {
    if (after != before) cache.save(after);
  } catch (const Error& error) {
    log_info(fmt::format("note: kernels are checked at every start, because {}", error.what()));
  }
}

}  // namespace

bool passes_self_check(Device& device, const KernelVariant& variant, const KernelNeeds& needs,
                       KernelRecord& record) {
  const auto warn = [&](std::string_view reason) {
    log_warning(
        fmt::format("{} runs without its kernel '{}', which {}", device.info().name, variant.name, reason));
  };
  KernelRecord::Verdict& verdict = record.variants[variant.name];
  try {
    if (verdict.fault.empty()) check_new_cases(device, variant, needs, verdict);
  } catch (const OutOfMemory& error) {
    warn(fmt::format("could not be checked: {}", error.what()));
    return false;
  }
  if (!verdict.fault.empty()) warn(verdict.fault + ". `trivet tune` checks it again");
  return verdict.fault.empty();
}

std::vector<std::string> first_passing_variants(Device& device, const KernelNeeds& needs,
                                                KernelRecord& record) {
  std::vector<std::string> names;
  std::vector<KernelRole> filled;
  for (const KernelVariant& variant : in_order_of_choice(device.kernel_variants(), record.winners)) {
    if (std::ranges::count(filled, variant.role) > 0 || !passes_self_check(device, variant, needs, record))
      continue;
    names.push_back(variant.name);
    filled.push_back(variant.role);
  }
  return names;
}

StreamOptions choose_stream_options(Device& device, const KernelNeeds& needs,
                                    const std::filesystem::path& cache_folder) {
  // TRIVET_KERNELS is meant for the GPU, also when some layers run on the CPU.
  if (device.info().kind == DeviceKind::Cpu) return {};
  const KernelCache cache(device, cache_folder);
  const KernelRecord known = cache.load();
  KernelRecord record = known;
  try {
    StreamOptions options{.variants = first_passing_variants(device, needs, record)};
    choose_launches(device, needs, record, options);
    save_changes(cache, known, record);
    return options;
  } catch (const Error&) {
    save_changes(cache, known, record);
    throw;
  }
}

}  // namespace trivet
