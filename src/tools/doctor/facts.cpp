#include "tools/doctor/facts.h"

#include <fmt/format.h>

#include "base/log.h"
#include "base/os/environment.h"
#include "base/os/host_memory.h"
#include "base/os/processor.h"
#include "engine/experts/cost_measurement.h"
#include "self_check/kernel_cache.h"

namespace trivet {
namespace {

using enum Finding::Status;

constexpr std::array kVariables{"TRIVET_KERNELS",
                                "TRIVET_CPU_ISA",
                                "TRIVET_GRAPHS",
                                "TRIVET_SYCL_WIDTH",
                                "TRIVET_SYCL_MEMORY",
                                "ONEAPI_DEVICE_SELECTOR",
                                "ZE_AFFINITY_MASK",
                                "CUDA_VISIBLE_DEVICES",
                                "HIP_VISIBLE_DEVICES",
                                "ROCR_VISIBLE_DEVICES",
                                "HSA_OVERRIDE_GFX_VERSION",
                                "GGML_CUDA_NO_PEER_COPY",
                                "GGML_SYCL_ENABLE_HOST_PINNED_MEM"};

void hide_folder(std::string& text, const std::filesystem::path& folder, std::string_view stand_in) {
  if (folder.relative_path().empty()) return;
  const std::string prefix = (folder / "").string();
  for (size_t at = 0; (at = text.find(prefix, at)) != std::string::npos; at += stand_in.size()) {
    text.replace(at, prefix.size() - 1, stand_in);
  }
}

}  // namespace

Findings describe_system(const Machine& machine) {
  const HostMemory memory = host_memory();
  Findings findings{
      {Fact, "system", fmt::format("{}, Linux {}", machine.distribution(), machine.kernel_release())},
      {Fact, "processor", fmt::format("{}; usable cores: {}", processor_name(), usable_cores())},
      {Fact, "memory",
       fmt::format("{}, {} available", format_bytes(memory.total), format_bytes(memory.available))}};
  for (const char* name : kVariables) {
    if (const auto value = environment_variable(name)) findings.push_back({Fact, name, *value});
  }
  return findings;
}

Findings describe_backends(DeviceRegistry& registry) {
  Findings findings;
  for (const Device* device : registry.all()) {
    findings.push_back({Passed, device->info().name, device->info().description});
  }
  for (const auto& [backend, reason] : registry.unavailable()) {
    findings.push_back({Fact, backend, "no device: " + reason});
  }
  return findings;
}

Findings describe_device(Device& device) {
  const DeviceInfo& info = device.info();
  const std::optional<uint64_t> free = device.free_memory();
  Findings findings{
      {Fact, info.name, fmt::format("{} ({})", info.description, info.architecture)},
      {Fact, "memory",
       fmt::format("{}, {} free, at most {} in one piece", format_bytes(info.memory),
                   free ? format_bytes(*free) : "an unknown part", format_bytes(info.max_allocation))}};
  if (!info.driver.empty()) findings.push_back({Fact, "driver", info.driver});

  const KernelRecord record = KernelCache(device).load();
  for (const auto& [role, kernel] : record.winners) {
    findings.push_back({Fact, "tuned", fmt::format("{}: {}", role_name(role), kernel)});
  }
  for (const auto& [kind, costs] : record.expert_costs)
    findings.push_back({Fact, "offload", fmt::format("{}: {}", kind, describe_costs(costs))});
  for (const auto& [name, verdict] : record.variants) {
    if (verdict.fault.empty()) continue;
    findings.push_back(
        {Warning, "dropped", fmt::format("'{}' {}", name, verdict.fault), "`trivet tune` checks it again"});
  }
  return findings;
}

std::string without_private_paths(std::string text) {
  hide_folder(text, program_folder(), "<trivet>");
  hide_folder(text, environment_variable("HOME").value_or(""), "~");
  // Under sudo, HOME is not the home of the user.
  constexpr std::string_view kHomes = "/home/";
  for (size_t at = 0; (at = text.find(kHomes, at)) != std::string::npos;) {
    text.replace(at, text.find_first_of("/ :)", at + kHomes.size()) - at, "~");
  }
  return text;
}

}  // namespace trivet
