#include "backends/hip/host/selection.h"

#include <fmt/format.h>

#include <fstream>

#include "base/os/access.h"
#include "base/os/environment.h"

namespace trivet::hip {

std::string architecture_of(std::string_view target) {
  return std::string(target.substr(0, target.find(':')));
}

bool is_among(std::string_view architecture, std::string_view list) {
  return fmt::format(",{},", list).find(fmt::format(",{},", architecture)) != std::string::npos;
}

std::string_view matrix_unit_of(std::string_view architecture) {
  if (architecture.starts_with("gfx11")) return "wmma3";
  if (architecture.starts_with("gfx120")) return "wmma4";
  return is_among(architecture, "gfx908,gfx90a,gfx942,gfx950") ? "mfma" : "";
}

bool is_integrated(std::string_view architecture) {
  return architecture.starts_with("gfx115") ||
         is_among(architecture, "gfx902,gfx909,gfx90c,gfx1013,gfx1033,gfx1035,gfx1036,gfx1103");
}

bool has_carve_out(const std::filesystem::path& root, std::string_view pci_address, uint64_t memory) {
  uint64_t set_aside = 0;
  std::ifstream(root / "sys/bus/pci/devices" / pci_address / "mem_info_vram_total") >> set_aside;
  return memory <= set_aside;
}

std::string explain_absence(const std::filesystem::path& root, std::string_view answer) {
  const std::filesystem::path node = root / "dev/kfd";
  if (std::error_code error; !std::filesystem::exists(node, error)) {
    return "/dev/kfd is missing, so there is no AMD GPU or no amdgpu driver; give a container --device "
           "/dev/kfd "
           "--device /dev/dri";
  }
  if (!may_read_and_write(node))
    return "you may not open /dev/kfd; run `sudo usermod -aG render,video $USER` and log in again";
  for (const char* variable : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
    if (const std::optional<std::string> value = environment_variable(variable))
      return fmt::format("HIP sees no card, and {} is '{}'; unset it", variable, *value);
  }
  return fmt::format("HIP sees no card ({}); check that rocminfo lists it, and that this ROCm supports it",
                     answer);
}

}  // namespace trivet::hip
