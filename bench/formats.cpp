// Times the matvec and matmul of each weight format on one device, at the sizes that `trivet tune` uses.
#include <fmt/format.h>

#include <string_view>

#include "base/log.h"
#include "device/registry.h"
#include "self_check/cases.h"
#include "self_check/tuning/timing.h"

namespace trivet {
namespace {

/// `kernel` is the matmul for prompts. Decode uses the portable matvec.
void measure(Device& device, std::string_view kernel) {
  constexpr int kRows = 12288;
  constexpr int kColumns = 4096;
  fmt::print("| Format | Bits | Memory over the file | Decode, us | Prompt, us |\n|---|--:|--:|--:|--:|\n");
  for (const TypeInfo& format : kTensorTypes) {
    const auto microseconds = [&](KernelRole role, std::string_view name) {
      return 1e6 * time_kernel(device, role, name, {.formats = {format.type}});
    };
    const auto stored = static_cast<double>(kRows * row_bytes(format.type, kColumns));
    const auto packed = static_cast<double>(device.layout().matrix_bytes(format.type, kRows, kColumns));
    fmt::print("| {} | {:.2f} | {:.1f}% | {:.1f} | {:.0f} |\n", format.name, 8 * stored / kRows / kColumns,
               100 * (packed / stored - 1), microseconds(KernelRole::DecodeMatvec, kPortable),
               microseconds(KernelRole::PromptMatmul, kernel));
  }
}

}  // namespace
}  // namespace trivet

int main(int argc, char** argv) {
  if (argc != 3) {
    trivet::log_info("Usage: bench_formats DEVICE PROMPT_KERNEL");
    return 2;
  }
  try {
    trivet::DeviceRegistry registry;
    trivet::measure(registry.find(argv[1]), argv[2]);
  } catch (const std::exception& error) {
    trivet::log_info(error.what());
    return 1;
  }
}
