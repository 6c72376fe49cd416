#include "tools/doctor/kernels.h"

#include <fmt/format.h>

#include "base/comma_list.h"
#include "self_check/cases.h"

namespace trivet {
namespace {

using enum Finding::Status;

void examine_kernel(Device& device, const KernelSuite& suite, std::string_view kernel,
                    const std::function<void(const Finding&)>& report) {
  const std::string subject = kernel == kPortable ? suite.name : fmt::format("{} '{}'", suite.name, kernel);
  const char* remedy =
      kernel == kPortable
          ? "update the driver, undo any overclocking, and report this; use another --device meanwhile"
          : "update the driver, and report this; TRIVET_KERNELS=portable avoids the kernel";
  std::string passed;
  for (const KernelCase& test : suite.cases) {
    if (const std::optional<Fault> fault = find_fault(device, kernel, test)) {
      report({Failed, subject, fault->description, remedy});
    } else {
      add_to_list(passed, test.name);
    }
  }
  if (!passed.empty()) report({Passed, subject, passed});
}

}  // namespace

KernelNeeds every_need() {
  KernelNeeds needs;
  for (const TypeInfo& format : kTensorTypes) needs.formats.push_back(format.type);
  for (const int size : {64, 128, 256, kMaxHeadSize}) {
    for (const TensorType type : {TensorType::F16, TensorType::Q8_0})
      needs.heads.push_back({size, type, type});
  }
  // Q4_0 shares its kernels with Q8_0, so one size stands for all.
  needs.heads.push_back({128, TensorType::Q4_0, TensorType::Q4_0});
  needs.heads.push_back({.size = kMaxLatentKeySize, .is_latent = true});
  add_every_family(needs);
  return needs;
}

void examine_kernels(Device& device, const KernelNeeds& needs,
                     const std::function<void(const Finding&)>& report) {
  for (const KernelSuite& suite : all_suites(needs)) {
    examine_kernel(device, suite, kPortable, report);
    for (const KernelVariant& variant : device.kernel_variants()) {
      if (variant.role == suite.role) examine_kernel(device, suite, variant.name, report);
    }
  }
}

}  // namespace trivet
