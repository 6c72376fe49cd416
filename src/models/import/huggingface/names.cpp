#include "models/import/huggingface/names.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/fail.h"
#include "base/printable.h"
#include "files/views/expert_tensors.h"

namespace trivet {
namespace {

/// The vision tower, multi-token prediction, and the RoPE frequencies that old checkpoints store.
bool is_unused(const HfClass& hf_class, std::string_view name) {
  const auto starts_with = [&](std::string_view prefix) { return name.starts_with(prefix); };
  return std::ranges::any_of(hf_class.vision_prefixes, starts_with) || starts_with("mtp.") ||
         starts_with("model.mtp.") || name.ends_with("rotary_emb.inv_freq");
}

/// The name that a tensor of a multimodal model would have in its text model. transformers has two layouts.
std::string text_name(const Tensor& tensor) {
  constexpr std::string_view kInside = "model.language_model.";
  constexpr std::string_view kOutside = "language_model.";
  // NVIDIA's checkpoints have their own name for the model.
  if (tensor.name.starts_with("backbone.")) return tensor.name_with("backbone.", "model.");
  // An embedder is saved without the output matrix, and so without the prefix of the rest.
  for (const std::string_view part : {"layers.", "embed_tokens.", "norm."}) {
    if (tensor.name.starts_with(part)) return "model." + tensor.name;
  }
  if (tensor.name.starts_with("model.text_model.")) return tensor.name_with("text_model.", "");
  if (tensor.name.starts_with(kInside)) return tensor.name_with(kInside, "model.");
  return tensor.name.starts_with(kOutside) ? tensor.name.substr(kOutside.size()) : tensor.name;
}

/// If `name` starts with `prefix`, a number and a dot, removes them and returns the number.
std::optional<uint32_t> take_number(std::string_view& name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return std::nullopt;
  uint32_t number = 0;
  const auto [rest, error] = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  const std::string_view after = name.substr(rest - name.data());
  if (error != std::errc() || !after.starts_with('.')) return std::nullopt;
  name = after.substr(1);
  return number;
}

bool is_in_prediction_layer(const HfConfig& config, std::string_view name) {
  const int64_t layer = take_number(name, "model.layers.").value_or(0);
  return layer >= config.layers && layer - config.layers < config.prediction_layers;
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

std::optional<std::string> translate_in_layer(const HfClass& hf_class, std::string_view name) {
  for (const std::span<const ModuleName> modules : hf_class.modules) {
    if (auto found = translate(modules, name)) return found;
  }
  return translate(kAttentionModules, name);
}

std::optional<std::string> gguf_name(std::string_view name, const HfConfig& config) {
  const std::optional<uint32_t> layer = take_number(name, "model.layers.");
  if (!layer) {
    const std::optional<std::string> own = translate(config.hf_class->top_modules, name);
    return own ? own : translate(kTopModules, name);
  }
  const std::string experts = fmt::format("{}.experts.", name.substr(0, name.find('.')));
  const std::optional<uint32_t> expert = take_number(name, experts);
  const std::optional<std::string> inner =
      translate_in_layer(*config.hf_class, fmt::format("{}{}", expert ? experts + "#." : "", name));
  if (!inner || *layer >= config.layers) return std::nullopt;
  return fmt::format("blk.{}.{}{}", *layer, *inner, expert ? kExpertMark + std::to_string(*expert) : "");
}

/// The name in GGUF of a tensor of the first MTP block, which is one more layer there.
std::optional<std::string> mtp_name(std::string_view name, const HfConfig& config) {
  constexpr std::string_view kLayer = "layers.0.";
  name = name.substr(name.find("mtp.") + 4);
  const std::string block = fmt::format("blk.{}.", config.layers);
  if (!name.starts_with(kLayer)) {
    const std::optional<std::string> own = translate(config.hf_class->mtp_modules, name);
    return own ? std::optional(block + *own) : std::nullopt;
  }
  const std::optional<std::string> in_first = gguf_name(fmt::format("model.{}", name), config);
  return in_first ? std::optional(block + in_first->substr(std::string_view("blk.0.").size())) : std::nullopt;
}

/// The MTP block under GGUF's names. It only speeds a model up, so one that is incomplete or has an unknown
/// tensor gives nothing, and no error.
std::vector<Tensor> mtp_block(const HfConfig& config, const ModelFile& model) {
  std::vector<Tensor> block;
  for (const Tensor& tensor : model.tensors) {
    if (!tensor.name.starts_with("mtp.") && !tensor.name.starts_with("model.mtp.")) continue;
    const std::optional<std::string> name = mtp_name(tensor.name, config);
    if (!name || !is_weight_format(tensor.type)) return {};
    block.push_back(tensor);
    block.back().name = *name;
  }
  const auto own =
      std::ranges::count_if(block, [](const Tensor& tensor) { return tensor.name_has(".nextn."); });
  const bool is_whole = own > 0 && own == std::ssize(config.hf_class->mtp_modules) && own < std::ssize(block);
  return is_whole ? block : std::vector<Tensor>();
}

/// The experts that the first router among these tensors chooses from, or 0.
int64_t routed_experts(const std::vector<Tensor>& tensors) {
  const auto router = std::ranges::find_if(
      tensors, [](const Tensor& tensor) { return tensor.name.ends_with(".ffn_gate_inp.weight"); });
  return router != tensors.end() ? router->rows() : 0;
}

}  // namespace

void rename_hf_tensors(const HfConfig& config, ModelFile& model) {
  const std::vector<Tensor> mtp = mtp_block(config, model);
  if (const auto usual_name = config.hf_class->usual_name) {
    for (Tensor& tensor : model.tensors) tensor.name = usual_name(tensor.name);
    std::erase_if(model.tensors, [](const Tensor& tensor) { return tensor.name.empty(); });
  }
  std::erase_if(model.tensors, [&](const Tensor& tensor) {
    return is_unused(*config.hf_class, tensor.name) || is_in_prediction_layer(config, tensor.name);
  });
  for (Tensor& tensor : model.tensors) {
    const std::optional<std::string> name = gguf_name(text_name(tensor), config);
    if (!name) {
      fail(
          "{} has the tensor '{}', which a {} of {} layers does not; check that config.json belongs to these "
          "weights",
          model.path.string(), printable(tensor.name), config.hf_class->text.architecture, config.layers);
    }
    tensor.name = *name;
  }
  // A pruned mixture may have kept all the experts of its MTP block.
  if (mtp.empty() || routed_experts(mtp) != routed_experts(model.tensors)) return;
  model.tensors.insert(model.tensors.end(), mtp.begin(), mtp.end());
  model.metadata.set(model.key("block_count"), config.layers + 1);
  model.metadata.set(model.key("nextn_predict_layers"), int64_t{1});
}

}  // namespace trivet
