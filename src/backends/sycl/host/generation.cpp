#include "backends/sycl/host/generation.h"

#include <algorithm>
#include <array>
#include <span>

#include "backends/sycl/host/numbers.h"

namespace trivet::sycl_backend {
namespace {

constexpr Generation kBeforeXe{
    .name = "before-xe", .threads_per_unit = 7, .core_local_bytes = 64 << 10, .has_dp4a = false};
constexpr Generation kXeLp{.name = "xe-lp", .threads_per_unit = 7, .units_per_core = 16};
constexpr Generation kAlchemist{.name = "alchemist", .matrix_width = 8, .units_per_core = 16};
constexpr Generation kPonteVecchio{.name = "ponte-vecchio", .matrix_width = 16};
constexpr Generation kPonteVecchioVg{.name = "ponte-vecchio-vg"};
/// Arrow Lake U and S have this GPU too.
constexpr Generation kMeteorLake{.name = "meteor-lake", .units_per_core = 16};
constexpr Generation kArrowLakeH{.name = "arrow-lake-h", .matrix_width = 8, .units_per_core = 16};
constexpr Generation kBattlemage{.name = "battlemage", .matrix_width = 16};
constexpr Generation kLunarLake{.name = "lunar-lake", .matrix_width = 16};
/// Wildcat Lake has this GPU too.
constexpr Generation kPantherLake{.name = "panther-lake", .matrix_width = 16, .threads_per_unit = 10};

struct Range {
  uint32_t first;
  uint32_t last;
  const Generation* generation;
};

/// An IP version without its revision, packed as Intel packs it.
constexpr uint32_t ip(uint32_t major, uint32_t minor) { return (major << 8) | minor; }

constexpr auto kIpVersions = std::to_array<Range>({{ip(8, 0), ip(11, 255), &kBeforeXe},
                                                   {ip(12, 0), ip(12, 10), &kXeLp},
                                                   {ip(12, 55), ip(12, 57), &kAlchemist},
                                                   {ip(12, 60), ip(12, 60), &kPonteVecchio},
                                                   {ip(12, 61), ip(12, 61), &kPonteVecchioVg},
                                                   {ip(12, 70), ip(12, 71), &kMeteorLake},
                                                   {ip(12, 74), ip(12, 74), &kArrowLakeH},
                                                   {ip(20, 1), ip(20, 2), &kBattlemage},
                                                   {ip(20, 4), ip(20, 4), &kLunarLake},
                                                   {ip(30, 0), ip(30, 3), &kPantherLake}});

/// From Linux's list of Intel's ids. The first range that holds an id counts.
constexpr auto kPciIds = std::to_array<Range>({{0x4626, 0x46D4, &kXeLp},
                                               {0x4905, 0x4909, &kXeLp},
                                               {0x4C80, 0x4C9A, &kXeLp},
                                               {0x9A40, 0x9AF8, &kXeLp},
                                               {0xA720, 0xA7AD, &kXeLp},
                                               {0x5690, 0x56C2, &kAlchemist},
                                               {0x0BD4, 0x0BD4, &kPonteVecchioVg},
                                               {0x0B69, 0x0BE5, &kPonteVecchio},
                                               {0x7D51, 0x7D51, &kArrowLakeH},
                                               {0x7DD1, 0x7DD1, &kArrowLakeH},
                                               {0x7D40, 0x7DD5, &kMeteorLake},
                                               {0xB640, 0xB640, &kMeteorLake},
                                               {0xE202, 0xE223, &kBattlemage},
                                               {0x6420, 0x64B0, &kLunarLake},
                                               {0xB080, 0xB0B0, &kPantherLake},
                                               {0xFD80, 0xFD81, &kPantherLake}});

const Generation* look_up(std::span<const Range> ranges, uint64_t key) {
  const auto found = std::ranges::find_if(
      ranges, [&](const Range& range) { return range.first <= key && key <= range.last; });
  return found != ranges.end() ? found->generation : nullptr;
}

/// For an Intel GPU, the value is its IP version above 14 bits of revision and 8 spare bits. Other vendors'
/// values are far higher.
const Generation* by_architecture(uint64_t architecture) { return look_up(kIpVersions, architecture >> 22); }

/// Older runtimes give Level Zero's own version here, which has two parts.
const Generation* by_ip_version(const std::string& version) {
  const std::vector<uint32_t> parts = leading_numbers(version);
  return parts.size() == 3 ? look_up(kIpVersions, ip(parts[0], parts[1])) : nullptr;
}

}  // namespace

const Generation* find_generation(const DeviceFacts& device) {
  if (!device.is_intel_gpu()) return nullptr;
  if (const Generation* found = by_architecture(device.architecture)) return found;
  if (const Generation* found = by_ip_version(device.version)) return found;
  return look_up(kPciIds, device.pci_id);
}

double peak_bandwidth(const DeviceFacts& device) {
  if (!device.is_intel_gpu()) return 0;
  switch (device.pci_id) {
    case 0x56A0:  // A770, whose 16 GB model has the faster memory
      return device.memory > (uint64_t{8} << 30) ? 560e9 : 512e9;
    case 0x56A1:  // A750
    case 0x56A2:  // A580
      return 512e9;
    case 0x56A5:  // A380
      return 186e9;
    case 0x56A6:  // A310
      return 124e9;
    case 0xE20B:  // B580
    case 0xE211:  // Pro B60
      return 456e9;
    case 0xE20C:  // B570
      return 380e9;
    case 0xE212:  // Pro B50
      return 224e9;
    case 0xE222:  // Pro B65
    case 0xE223:  // Pro B70
      return 608e9;
    default:
      return 0;
  }
}

}  // namespace trivet::sycl_backend
