#include "engine/cache/cache_identity.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iterator>
#include <typeinfo>
#include <variant>

#include "base/os/build_stamp.h"
#include "base/os/processor.h"
#include "models/vision/tower.h"

namespace trivet {
namespace {

FastHash header_hash(const ModelFile& file) {
  std::string text;
  const auto out = std::back_inserter(text);
  for (const auto& [key, entry] : file.metadata.entries()) {
    text += key;
    std::visit([&](const auto& value) { fmt::format_to(out, "={}\n", value); }, entry.value);
  }
  for (const Tensor& tensor : file.tensors)
    fmt::format_to(out, "{} {} {}\n", tensor.name, static_cast<int>(tensor.type), tensor.shape);
  return fast_hash(std::as_bytes(std::span(text)));
}

}  // namespace

std::string engine_identity(const Model& model, const Capacity& capacity, const EngineOptions& options) {
  // This stops compiling when ModelOptions gains a field, which must then be added to the text.
  const auto [fuses_hyper_connections] = model.options();
  std::string text = fmt::format("header {:02x}, fusion {}, keys {}, values {}, rewind {}",
                                 fmt::join(header_hash(model.file()), ""), fuses_hyper_connections,
                                 static_cast<int>(capacity.key_type), static_cast<int>(capacity.value_type),
                                 capacity.window > 0 ? capacity.rewind_tokens() : 0);
  if (const VisionTower* tower = model.tower().get()) {
    text += fmt::format(", tower {:02x} for {} to {} tokens", fmt::join(header_hash(tower->file()), ""),
                        tower->limits().least, tower->limits().most);
  }
  // These only shape the steps, and so change no more than the last bits.
  if (options.deterministic) {
    text += fmt::format(", deterministic with {} {} {} {} {}", capacity.context, capacity.micro_batch,
                        capacity.sequences, options.threads > 0 ? options.threads : usable_cores(),
                        options.work_between_waits);
  }
  return text + "\n";
}

std::string worker_identity(const StagePlan& plan, const StreamOptions& options, const FastHash& weights) {
  const Device& device = *plan.budget.device;
  const DeviceInfo& info = device.info();
  const StagePart& part = plan.part;
  // The type information lies in the backend's module, so the stamp is that of the module's build.
  return fmt::format(
      "{} {} {} {}, kernels {}, layers {}+{}, shard {} of {}, offloaded {} {} {}, weights {:02x}\n",
      info.description, info.architecture, info.driver, build_stamp(&typeid(device)),
      options.variants.value_or(std::vector<std::string>{"preferred"}), part.first_layer, part.layers,
      part.shard.index, part.shard.shares, part.host_expert_layers, part.host_feed_forward_layers,
      part.offloads_experts, fmt::join(weights, ""));
}

}  // namespace trivet
