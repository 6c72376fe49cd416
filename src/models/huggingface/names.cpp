#include "models/huggingface/names.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/fail.h"
#include "base/printable.h"
#include "files/views/expert_tensors.h"

namespace trivet {
namespace {

/// The vision tower, multi-token prediction, and the RoPE frequencies that old checkpoints store.
bool is_unused(const Tensor& tensor) {
  const std::string& name = tensor.name;
  return name.starts_with("model.visual.") || name.starts_with("mtp.") || name.starts_with("model.mtp.") ||
         name.ends_with("rotary_emb.inv_freq");
}

/// If `name` starts with `prefix`, a number and a dot, removes them and returns the number.
std::optional<uint32_t> take_number(std::string_view& name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return std::nullopt;
  uint32_t number = 0;
  const auto [rest, error] = std::from_chars(name.begin() + prefix.size(), name.end(), number);
  if (error != std::errc() || rest == name.end() || *rest != '.') return std::nullopt;
  name = {rest + 1, name.end()};
  return number;
}

std::optional<std::string> translate(std::span<const ModuleName> modules, std::string_view name) {
  for (const ModuleName& module : modules) {
    if (!name.starts_with(module.hf)) continue;
    const std::string_view suffix = name.substr(module.hf.size());
    if (suffix.empty() || suffix == ".weight" || suffix == ".bias")
      return fmt::format("{}{}", module.gguf, suffix);
  }
  return std::nullopt;
}

std::optional<std::string> translate_in_layer(const HfArchitecture& architecture, std::string_view name) {
  const std::array norm{ModuleName{"post_attention_layernorm", architecture.feed_forward_norm}};
  if (auto found = translate(norm, name)) return found;
  for (const std::span<const ModuleName> modules : architecture.modules) {
    if (auto found = translate(modules, name)) return found;
  }
  return translate(kAttentionModules, name);
}

std::optional<std::string> gguf_name(std::string_view name, const HfConfig& config) {
  const std::optional<uint32_t> layer = take_number(name, "model.layers.");
  if (!layer) return translate(kTopModules, name);
  const std::optional<uint32_t> expert = take_number(name, "mlp.experts.");
  const std::optional<std::string> inner =
      translate_in_layer(*config.architecture, fmt::format("{}{}", expert ? "mlp.experts.#." : "", name));
  if (!inner || *layer >= config.layers) return std::nullopt;
  return fmt::format("blk.{}.{}{}", *layer, *inner, expert ? kExpertMark + std::to_string(*expert) : "");
}

}  // namespace

void rename_hf_tensors(const HfConfig& config, ModelFile& model) {
  constexpr std::string_view kWithinMultimodal = "model.language_model.";
  std::erase_if(model.tensors, is_unused);
  for (Tensor& tensor : model.tensors) {
    const bool is_within = tensor.name.starts_with(kWithinMultimodal);
    const std::optional<std::string> name =
        gguf_name(is_within ? tensor.name_with(kWithinMultimodal, "model.") : tensor.name, config);
    if (!name) {
      fail(
          "{} has the tensor '{}', which a {} of {} layers does not; check that config.json belongs to these "
          "weights",
          model.path.string(), printable(tensor.name), config.architecture->text.name, config.layers);
    }
    tensor.name = *name;
  }
}

}  // namespace trivet
