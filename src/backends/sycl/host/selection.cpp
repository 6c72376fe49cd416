#include "backends/sycl/host/selection.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/sycl/host/numbers.h"
#include "backends/sycl/host/profile.h"

namespace trivet::sycl_backend {
namespace {

/// True up to release 22.43.24595, which Level Zero calls 1.3.24595. Both forms end in the build number,
/// which is 0 if the driver's packager set none.
bool has_old_driver(const DeviceFacts& device) {
  constexpr uint32_t kLastOldBuild = 24595;
  const std::vector<uint32_t> parts = leading_numbers(device.driver);
  return device.is_intel_gpu() && parts.size() >= 3 && parts[2] != 0 && parts[2] <= kLastOldBuild;
}

/// Without PCI addresses, compares the model: a driver that offers one card of a model offers them all.
bool is_same_card(const DeviceFacts& a, const DeviceFacts& b) {
  if (a.kind != b.kind || a.vendor != b.vendor) return false;
  if (!pci_address(a).empty() && !pci_address(b).empty()) return pci_address(a) == pci_address(b);
  return a.pci_id == b.pci_id || a.pci_id == 0 || b.pci_id == 0;
}

bool is_repeated(const DeviceFacts& device, std::span<const DeviceFacts> devices) {
  return !device.level_zero && std::ranges::any_of(devices, [&](const DeviceFacts& other) {
    return other.level_zero && obstacle(other).empty() && is_same_card(device, other);
  });
}

}  // namespace

std::string obstacle(const DeviceFacts& device) {
  if (has_old_driver(device))
    return fmt::format("its driver, {}, is too old; install a current one", device.driver);
  if (!device.has_usm) return "it has no unified shared memory";
  if (!device.has_halves) return "it has no half precision";
  if (usable_widths(device).empty()) return "it has no sub-groups of 16, 32 or 64";
  return "";
}

std::vector<size_t> select_devices(std::span<const DeviceFacts> devices) {
  std::vector<size_t> chosen;
  for (size_t i = 0; i < devices.size(); ++i) {
    if (obstacle(devices[i]).empty() && !is_repeated(devices[i], devices)) chosen.push_back(i);
  }
  std::ranges::stable_sort(chosen, {}, [&](size_t i) { return devices[i].kind; });
  return chosen;
}

std::string pci_address(const DeviceFacts& device) {
  const std::vector<uint32_t> parts = leading_numbers(device.pci_address, 16);
  if (parts.size() != 4) return "";
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", parts[0], parts[1], parts[2], parts[3]);
}

}  // namespace trivet::sycl_backend
