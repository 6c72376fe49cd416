#include "tools/doctor/drivers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/ascii.h"
#include "base/log.h"
#include "self_check/cases.h"

namespace trivet {
namespace {

using enum Finding::Status;

struct Problem {
  std::string what;
  std::string remedy;
};

using Diagnosis = std::optional<Problem>;

Diagnosis node_problem(const Machine& machine, const std::string& node, const std::string& if_missing,
                       const std::string& if_denied) {
  if (!machine.has(node)) return Problem{fmt::format("/{} is missing", node), if_missing};
  if (!machine.may_use(node)) return Problem{fmt::format("you may not open /{}", node), if_denied};
  return std::nullopt;
}

Diagnosis render_node_problem(const Machine& machine, const Card& card) {
  return node_problem(machine, "dev/dri/" + card.render_node, "start the container with --device /dev/dri",
                      "run `sudo usermod -aG render $USER` and log in again; give a container that group's "
                      "number with --group-add");
}

Diagnosis intel_runtime_problem(const Machine& machine) {
  const std::string remedy =
      "install Intel's compute runtime (on Debian and Ubuntu: libze1, libze-intel-gpu1 and intel-opencl-icd)";
  if (machine.has_library("intel-opencl/libigdrcl.so")) return std::nullopt;
  if (!machine.has_library("libze_intel_gpu.so.1")) {
    return Problem{"no user-space runtime was found (libze_intel_gpu.so.1)", remedy};
  }
  if (!machine.has_library("libze_loader.so.1")) {
    return Problem{"the Level Zero loader was not found (libze_loader.so.1)", remedy};
  }
  return std::nullopt;
}

Diagnosis intel_problem(const Machine& machine, const Card& card) {
  if (card.driver != "i915" && card.driver != "xe") {
    return Problem{
        "it needs the kernel driver i915 or xe",
        "use Linux 6.2 or later for Arc A, 6.12 for Arc B and Lunar Lake, and 6.17 for Arc Pro B and "
        "Panther Lake; install linux-firmware, and boot without nomodeset"};
  }
  if (card.render_node.empty()) {
    return Problem{"its driver made no render node", "look for missing firmware in `sudo dmesg`"};
  }
  const Diagnosis node = render_node_problem(machine, card);
  return node ? node : intel_runtime_problem(machine);
}

Diagnosis nvidia_problem(const Machine& machine, const Card& card) {
  if (card.driver != "nvidia") {
    return Problem{"it needs the kernel driver nvidia",
                   "install NVIDIA's driver and reboot; with Secure Boot, its module must be signed"};
  }
  for (const char* node : {"dev/nvidiactl", "dev/nvidia-uvm"}) {
    if (Diagnosis problem = node_problem(
            machine, node, "run `sudo nvidia-modprobe -u -c 0`, or start the container with --gpus all",
            "join the group that owns it, often video, and log in again")) {
      return problem;
    }
  }
  if (machine.has_library("libcuda.so.1")) return std::nullopt;
  return Problem{
      "no user-space runtime was found (libcuda.so.1)",
      "install the driver's CUDA library (on Debian: libcuda1), or start the container with --gpus all"};
}

/// The unversioned library comes only with the development package.
bool has_hip_runtime(const Machine& machine) {
  return std::ranges::any_of(std::array{"", ".5", ".6", ".7"}, [&](const char* version) {
    const std::string name = fmt::format("libamdhip64.so{}", version);
    return machine.has("opt/rocm/lib/" + name) || machine.has_library(name);
  });
}

Diagnosis amd_problem(const Machine& machine, const Card& card) {
  if (card.driver != "amdgpu") {
    return Problem{"it needs the kernel driver amdgpu",
                   "install linux-firmware (on Debian: firmware-amd-graphics), and boot without nomodeset"};
  }
  if (Diagnosis problem =
          node_problem(machine, "dev/kfd", "start the container with --device /dev/kfd --device /dev/dri",
                       "run `sudo usermod -aG render $USER` and log in again")) {
    return problem;
  }
  if (!card.render_node.empty()) {
    if (Diagnosis problem = render_node_problem(machine, card)) return problem;
  }
  if (has_hip_runtime(machine)) return std::nullopt;
  return Problem{"no user-space runtime was found (libamdhip64.so)",
                 "install ROCm (on Debian: hipcc and libamdhip64-dev), and build again"};
}

Diagnosis problem_of(const Machine& machine, const Card& card) {
  if (card.driver == "vfio-pci") {
    return Problem{"it is reserved for a virtual machine",
                   "unbind it from vfio-pci, or run Trivet in that machine"};
  }
  if (card.vendor == kAmd) return amd_problem(machine, card);
  return card.vendor == kIntel ? intel_problem(machine, card) : nvidia_problem(machine, card);
}

/// Alchemist and Battlemage cards. Integrated GPUs have a small BAR by design.
bool is_arc_card(const Card& card) {
  return card.vendor == kIntel && (card.model >> 8 == 0x56 || card.model >> 8 == 0xE2);
}

bool lacks_resizable_bar(const Card& card) {
  constexpr uint64_t kFixedBar = uint64_t{256} << 20;
  return is_arc_card(card) && card.largest_bar > 0 && card.largest_bar <= kFixedBar;
}

const char* maker_of(const Card& card) {
  return card.vendor == kIntel ? "Intel" : card.vendor == kNvidia ? "NVIDIA" : "AMD";
}

Finding examine_card(const Machine& machine, const Card& card, std::span<const DeviceInfo> offered) {
  const std::string title = fmt::format("{} {:04x}:{:04x}, {}", maker_of(card), card.vendor, card.model,
                                        card.driver.empty() ? "no kernel driver" : "driver " + card.driver);
  for (const DeviceInfo& device : offered) {
    if (ascii_lower(device.pci_address) == ascii_lower(card.address)) {
      return {Passed, card.address, fmt::format("{}: it is {}", title, device.name)};
    }
  }
  if (const Diagnosis problem = problem_of(machine, card)) {
    return {Warning, card.address, fmt::format("{}: {}", title, problem->what), problem->remedy};
  }
  return {Fact, card.address,
          title + ": its driver and runtime are installed, but no device has its address"};
}

/// WSL2 hides the cards behind one node, and takes their drivers from Windows.
Finding examine_wsl(const Machine& machine, std::span<const DeviceInfo> offered) {
  if (std::ranges::any_of(offered, is_gpu)) return {Passed, "WSL2", "a GPU is offered through /dev/dxg"};
  Diagnosis problem =
      node_problem(machine, "dev/dxg",
                   "use WSL 2, run `wsl --update`, and install the GPU's driver in Windows; give a "
                   "container --device /dev/dxg and /usr/lib/wsl",
                   "run `wsl --shutdown` in Windows, and start again");
  if (!problem && !machine.has_library("libcuda.so.1")) {
    problem = intel_runtime_problem(machine);
    if (problem) problem->remedy = "for NVIDIA, update the driver in Windows; for Intel, " + problem->remedy;
  }
  if (problem) return {Warning, "WSL2", problem->what, problem->remedy};
  return {Fact, "WSL2", "/dev/dxg and a runtime are there, but no backend offers a GPU"};
}

}  // namespace

Findings examine_drivers(const Machine& machine, std::span<const DeviceInfo> offered) {
  if (machine.is_wsl()) return {examine_wsl(machine, offered)};
  Findings findings;
  for (const Card& card : machine.cards()) {
    if (card.vendor != kIntel && card.vendor != kNvidia && card.vendor != kAmd) continue;
    findings.push_back(examine_card(machine, card, offered));
    if (!lacks_resizable_bar(card)) continue;
    findings.push_back({Warning, card.address,
                        fmt::format("Resizable BAR is off: the host sees {} of the card's memory{}",
                                    format_bytes(card.largest_bar),
                                    card.driver == "xe" ? ", so Intel's runtime refuses the card" : ""),
                        "in the BIOS, turn on Above 4G Decoding and Resizable BAR, and turn off CSM"});
  }
  if (findings.empty()) findings.push_back({Fact, "PCI", "no Intel, NVIDIA or AMD GPU is listed"});
  return findings;
}

std::vector<std::string> explain_unused_gpus(const Machine& machine, DeviceRegistry& registry) {
  constexpr std::array<std::pair<uint32_t, std::string_view>, 3> kBackendOfMaker{
      {{kNvidia, "CUDA"}, {kAmd, "ROCm"}, {kIntel, "SYCL"}}};
  const std::vector<Card> cards = machine.cards();
  const std::vector<Device*> devices = registry.all();
  const std::vector<DeviceRegistry::Unavailable> failures = registry.unavailable();
  std::vector<std::string> warnings;
  for (const auto& entry : kBackendOfMaker) {
    const std::string_view backend = entry.second;
    const auto card = std::ranges::find(cards, entry.first, &Card::vendor);
    const auto is_offered = [&](const Device* device) {
      return is_gpu(device->info()) && device->info().name.starts_with(backend);
    };
    if (card == cards.end() || std::ranges::any_of(devices, is_offered)) continue;
    std::string reason = "it lists no GPU";
    for (const DeviceRegistry::Unavailable& failure : failures) {
      if (failure.backend == backend) reason = failure.reason;
    }
    warnings.push_back(fmt::format(
        "the {} GPU at {} is not used. {}: {}. `trivet doctor` says more, and --device avoids this warning",
        maker_of(*card), card->address, backend, reason));
  }
  return warnings;
}

}  // namespace trivet
