// The module that the program loads. It hands over to the module that suits the processor.
#include "device/backend.h"

#include "backends/cpu/instruction_set.h"
#include "base/fail.h"
#include "base/os/environment.h"
#include "base/os/own_folder.h"
#include "base/os/shared_library.h"

namespace trivet::cpu {
namespace {

std::vector<std::unique_ptr<Device>> open_devices(const BackendOptions& options) {
  const std::string_view name =
      choose_instruction_set(instruction_sets(), environment_variable("TRIVET_CPU_ISA"));
  const std::filesystem::path module = own_folder() / fmt::format("libtrivet-cpu-{}.so", name);
  const Backend* backend =
      reinterpret_cast<decltype(&trivet_backend)>(load_symbol(module, "trivet_backend"))();
  if (backend->version != kBackendVersion) fail("{} is from another build; build it again", module.string());
  return backend->open_devices(options);
}

}  // namespace
}  // namespace trivet::cpu

const trivet::Backend* trivet_backend() {
  static constexpr trivet::Backend kBackend{trivet::kBackendVersion, trivet::cpu::open_devices};
  return &kBackend;
}
