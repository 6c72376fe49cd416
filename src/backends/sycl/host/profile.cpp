#include "backends/sycl/host/profile.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "backends/sycl/host/generation.h"
#include "base/comma_list.h"
#include "base/fail.h"
#include "base/os/environment.h"
#include "kernels/amd_shape.h"

namespace trivet::sycl_backend {
namespace {

template <class Value>
std::optional<Value> read_choice(const char* variable,
                                 std::initializer_list<std::pair<std::string_view, Value>> choices) {
  const std::optional<std::string> text = environment_variable(variable);
  if (!text) return std::nullopt;
  std::string names;
  for (const auto& [name, value] : choices) {
    if (name == *text) return value;
    add_to_list(names, name);
  }
  fail("{} is '{}'; choose from: {}", variable, *text, names);
}

bool has_width(const DeviceFacts& device, size_t width) {
  return std::ranges::count(device.widths, width) > 0;
}

/// An Intel GPU's narrowest sub-group is its native one, in which a lane has the most registers.
int choose_width(const DeviceFacts& device, const Overrides& overrides) {
  std::vector<int> widths = usable_widths(device);
  const std::optional<int> wanted = overrides.width;
  if (wanted && std::ranges::count(widths, *wanted) == 0)
    fail("TRIVET_SYCL_WIDTH is {}, but a device has no sub-groups of that width; unset it", *wanted);
  if (wanted) widths = {*wanted};
  if (device.is_nvidia_gpu()) std::ranges::reverse(widths);
  if (!device.is_gpu())
    std::stable_partition(widths.begin(), widths.end(), [](int width) { return width == 16; });

  const auto built = std::ranges::find_first_of(widths, overrides.built_widths);
  if (built != widths.end()) return *built;
  fail("this build has no kernels for sub-groups of {}; {}", widths.front(),
       widths.front() == 8 ? "they need TRIVET_SYCL_VARIANTS, and 16 in TRIVET_SYCL_WIDTHS"
                           : "add that to TRIVET_SYCL_WIDTHS");
}

/// An integrated GPU shares the host's memory, so the weights are written there directly, without a copy.
Usm choose_memory(const DeviceFacts& device, std::optional<Usm> wanted) {
  if (wanted == Usm::Shared && !device.has_shared_usm)
    fail("TRIVET_SYCL_MEMORY is 'shared', but a device has no shared allocations; try 'host'");
  if (wanted) return *wanted;
  if (device.kind != DeviceKind::IntegratedGpu) return Usm::Device;
  return device.has_shared_usm ? Usm::Shared : Usm::Host;
}

void fit_to_gpu(Profile& profile, const DeviceFacts& device) {
  const Generation* known = find_generation(device);
  const Generation generation = known != nullptr ? *known : Generation{.name = "unknown"};
  profile.architecture = generation.name;

  // A large work-group is 16 hardware threads of 16 lanes.
  profile.resident_groups = std::max(1, device.compute_units * generation.threads_per_unit / 16);
  constexpr int kMostSubGroups = 64;
  profile.cores = {.count = std::max(1, device.compute_units / generation.units_per_core),
                   .threads = generation.units_per_core * generation.threads_per_unit * profile.width,
                   .largest_group = std::min(device.largest_group, kMostSubGroups * profile.width),
                   .local_bytes = std::max(generation.core_local_bytes, device.local_bytes)};
  // Before Xe2, results are wrong once a buffer reaches 4 GiB. Later cards may refuse allocations far below
  // the limit that they report, depending on the host's memory.
  if (device.is_intel_gpu()) {
    constexpr uint64_t kBelow4GiB = (uint64_t{4} << 30) - (1 << 16);
    profile.max_allocation = std::min(profile.max_allocation, kBelow4GiB);
  }

  if (!device.is_intel_gpu() || profile.width > 16) return;
  profile.dp4a = generation.has_dp4a ? Offer::Preferred : Offer::Optional;
  // The runtime reports matrix units only for the architectures that it knows. They work at one width alone.
  const bool has_units = device.has_matrix_units || generation.matrix_width == profile.width;
  if (has_units && std::cmp_equal(profile.width, std::ranges::min(device.widths)))
    profile.xmx = Offer::Preferred;
}

/// A compute unit is a whole multiprocessor, which is filled as under CUDA.
void fit_to_nvidia(Profile& profile, const DeviceFacts& device) {
  constexpr int kThreads = 512;
  profile.architecture = fmt::format("nvidia-width-{}", profile.width);
  profile.resident_groups = device.compute_units;
  profile.cores = {device.compute_units, kThreads, kThreads, device.local_bytes};
  if (profile.width > 16) return;
  profile.dp4a = Offer::Preferred;
  profile.xmx = Offer::Optional;
}

void fit_to_processor(Profile& profile, const DeviceFacts& device, const Overrides& overrides) {
  profile.architecture = overrides.width ? fmt::format("cpu-width-{}", profile.width) : "cpu";
  profile.resident_groups = device.compute_units;
  const bool is_amd = profile.width == 64;
  if (is_amd) profile.local_bytes = std::min<size_t>(profile.local_bytes, kernels::AmdShape::kLocalBytes);
  const int threads = is_amd ? kernels::AmdShape::kMatvecThreads : 256;
  profile.cores = {device.compute_units, threads, threads, profile.local_bytes};
  if (profile.width <= 16)
    profile.dp4a = profile.xmx = overrides.stand_ins != StandIns::None ? Offer::StandIn : Offer::Optional;
  profile.amd_stand_ins = overrides.stand_ins == StandIns::IntelAndAmd;
}

}  // namespace

Overrides Overrides::from_environment() {
  return {.width = read_choice<int>("TRIVET_SYCL_WIDTH", {{"8", 8}, {"16", 16}, {"32", 32}, {"64", 64}}),
          .memory = read_choice<Usm>("TRIVET_SYCL_MEMORY",
                                     {{"device", Usm::Device}, {"shared", Usm::Shared}, {"host", Usm::Host}}),
          .stand_ins = read_choice<StandIns>(
                           "TRIVET_SYCL_STAND_INS",
                           {{"on", StandIns::Intel}, {"off", StandIns::None}, {"amd", StandIns::IntelAndAmd}})
                           .value_or(StandIns::Intel),
          .built_widths = {TRIVET_BUILT_WIDTHS}};
}

std::vector<int> usable_widths(const DeviceFacts& device) {
  // A build for NVIDIA runs narrow sub-groups as parts of a warp.
  if (device.is_nvidia_gpu()) return {8, 16, 32};
  std::vector<int> widths;
  // The kernels for a native width of 8 include some of 16.
  if (has_width(device, 8) && has_width(device, 16)) widths.push_back(8);
  for (const int width : {16, 32, 64}) {
    if (has_width(device, width)) widths.push_back(width);
  }
  return widths;
}

Profile profile_of(const DeviceFacts& device, const Overrides& overrides) {
  Profile profile{.width = choose_width(device, overrides),
                  .memory = choose_memory(device, overrides.memory),
                  .max_allocation = device.max_allocation,
                  .local_bytes = device.local_bytes};
  if (device.is_nvidia_gpu()) {
    fit_to_nvidia(profile, device);
  } else if (device.is_gpu()) {
    fit_to_gpu(profile, device);
  } else {
    fit_to_processor(profile, device, overrides);
  }
  return profile;
}

}  // namespace trivet::sycl_backend
