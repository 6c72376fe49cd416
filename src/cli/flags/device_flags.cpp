#include "cli/flags/device_flags.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/os/environment.h"
#include "link/endpoint.h"

namespace trivet {
namespace {

std::vector<float> parse_tensor_split(std::string text) {
  std::ranges::replace(text, '/', ',');  // llama-bench's spelling
  std::vector<float> weights;
  for (const std::string& number : CLI::detail::split(text, ',')) {
    if (number.empty() || !CLI::detail::lexical_cast(number, weights.emplace_back())) {
      throw CLI::ValidationError("-ts", fmt::format("'{}' is not a list of numbers, such as 3,1", text));
    }
  }
  return weights;
}

}  // namespace

void add_backend_flags(CLI::App& command, DeviceRegistry& registry) {
  command
      .add_option("--virtual-devices", registry.options().virtual_devices,
                  "Present each GPU as this many devices, to try a split")
      ->check(CLI::Range(1, kMaxDevices).description(""));
  command.add_flag_callback(
      "--no-pinned-memory", [&registry] { registry.options().pinned_memory = false; },
      "Copy through ordinary host memory");
}

void DeviceFlags::add_to(CLI::App& command, EngineOptions& options) {
  command
      .add_option("--dev,--device", request().names,
                  "Names from `trivet devices` (default: the best GPU, and more if needed)")
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false);
  add_backend_flags(command, registry());
  options.peer_copies = environment_variable("GGML_CUDA_NO_PEER_COPY").value_or("0") == "0";
  command.add_flag_callback(
      "--no-peer-copy", [&options] { options.peer_copies = false; },
      "Send activations between devices through host memory");
  command.add_flag_callback(
      "--no-link-checksums", [&options] { options.link_checksums = false; },
      "Do not check activations that cross between devices");
}

void DeviceFlags::add_split_flags(CLI::App& command, EngineOptions& options) {
  const auto set_mode = [this, &options](const std::string& mode) {
    request().one_device = mode == "none";
    options.split = mode == "row" || mode == "tensor" ? SplitMode::Row : SplitMode::Layer;
  };
  command
      .add_option_function<std::string>("--sm,--split-mode", set_mode,
                                        "How to split the model over devices (default: layer)")
      ->transform(CLI::IsMember({"none", "layer", "row", "tensor"}, CLI::ignore_case).description(""))
      ->type_name("none|layer|row");
  command
      .add_option_function<std::string>(
          "--ts,--tensor-split",
          [&options](const std::string& text) { options.tensor_split = parse_tensor_split(text); },
          "Each device's share of the model (default: by memory)")
      ->type_name("N,N");
  command
      .add_option_function<int>(
          "--mg,--main-gpu", [this](int index) { request().main = index; },
          "The device for -sm none, or for the output with -sm row")
      ->check(CLI::Range(0, kMaxDevices - 1).description(""));
}

}  // namespace trivet
