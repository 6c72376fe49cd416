#include "format/hf_folder.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/fail.h"
#include "format/damage.h"
#include "format/hf_config.h"
#include "format/hf_tokenizer.h"
#include "format/printable.h"
#include "format/safetensors.h"
#include "format/tensor_placement.h"

namespace trivet {
namespace {

constexpr std::string_view kEmbedding = "token_embd.weight";
constexpr std::string_view kOutput = "output.weight";

struct GgufName {
  std::string name;
  bool is_rotated = false;
};

std::optional<GgufName> translate(std::span<const ModuleName> modules, std::string_view name,
                                  std::string_view prefix) {
  for (const ModuleName& module : modules) {
    if (!name.starts_with(module.hf)) continue;
    const std::string_view suffix = name.substr(module.hf.size());
    if (suffix == ".weight" || suffix == ".bias") {
      return GgufName{fmt::format("{}{}{}", prefix, module.gguf, suffix), module.is_rotated};
    }
  }
  return std::nullopt;
}

std::optional<GgufName> gguf_name(std::string_view name, const HfConfig& config) {
  constexpr std::string_view kLayers = "model.layers.";
  if (!name.starts_with(kLayers)) return translate(kTopModules, name, "");
  name.remove_prefix(kLayers.size());
  uint32_t layer = 0;
  const auto [rest, error] = std::from_chars(name.begin(), name.end(), layer);
  if (error != std::errc() || rest == name.end() || *rest != '.' || layer >= config.layers)
    return std::nullopt;
  name = {rest + 1, name.end()};
  const std::string prefix = fmt::format("blk.{}.", layer);
  if (auto common = translate(kLayerModules, name, prefix)) return common;
  return translate(config.architecture->extra_modules, name, prefix);
}

void rename(Tensor& tensor, const HfConfig& config, const std::filesystem::path& folder) {
  const std::optional<GgufName> renamed = gguf_name(tensor.name, config);
  if (!renamed) {
    fail(
        "{} has the tensor '{}', which a {} of {} layers does not; check that config.json belongs to these "
        "weights",
        folder.string(), printable(tensor.name), config.architecture->hf_class, config.layers);
  }
  if (renamed->is_rotated && config.architecture->interleaves_rope) {
    if (tensor.shape.back() % config.head_size != 0) {
      fail_damaged(folder,
                   fmt::format("tensor '{}' is not made of heads of size {}", tensor.name, config.head_size));
    }
    tensor.interleave_rows = config.head_size;
  }
  tensor.name = renamed->name;
}

Tensor own_vector(std::string name, std::vector<float> values, ModelFile& model) {
  const auto owned = std::make_shared<const std::vector<float>>(std::move(values));
  model.storage.push_back(owned);
  return {.name = std::move(name), .shape = {std::ssize(*owned)}, .data = std::as_bytes(std::span(*owned))};
}

/// GGUF keeps vectors in F32. They are small, so they are converted and put in order at once.
void widen_vector(Tensor& tensor, ModelFile& model) {
  Tensor column = tensor;
  column.shape = {1, tensor.columns()};
  tensor = own_vector(tensor.name, column.to_floats(), model);
}

void resolve_tying(const HfConfig& config, ModelFile& model) {
  const auto output = std::ranges::find(model.tensors, kOutput, &Tensor::name);
  if (!config.ties_embeddings && output == model.tensors.end()) {
    fail_damaged(model.path, "it has no 'lm_head.weight', and config.json does not tie the embeddings");
  }
  // Of two tied tensors, safetensors keeps either one.
  if (config.ties_embeddings && output != model.tensors.end() && model.find(kEmbedding) == nullptr)
    output->name = kEmbedding;
}

void read_vocabulary(const HfConfig& config, ModelFile& model) {
  // This check also keeps a false vocab_size from sizing the token list.
  if (const int64_t rows = model.tensor(kEmbedding).rows(); rows != config.vocabulary_size) {
    fail_damaged(model.path, fmt::format("config.json gives {} tokens, but the embedding has {}",
                                         config.vocabulary_size, rows));
  }
  read_hf_tokenizer(model.path, config.vocabulary_size, model.metadata);
}

/// The folder's name or, for a snapshot in the Hugging Face cache, the repository's.
std::string model_name(const std::filesystem::path& folder) {
  const std::filesystem::path path = canonical(folder);
  if (path.parent_path().filename() != "snapshots") return path.filename();
  const std::string repository = path.parent_path().parent_path().filename();
  const size_t dashes = repository.rfind("--");
  return dashes == std::string::npos ? repository : repository.substr(dashes + 2);
}

/// The settings and the tokenizer, which an output must not replace any more than the weights.
void add_text_sources(ModelFile& model) {
  for (const auto& entry : std::filesystem::directory_iterator(model.path)) {
    const std::string extension = entry.path().extension();
    if (extension == ".json" || extension == ".jinja" || extension == ".model")
      model.sources.push_back(entry.path());
  }
}

void require_config(const std::filesystem::path& folder) {
  std::error_code error;
  if (exists(folder / "config.json", error)) return;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".gguf") {
      fail("{} is a folder of GGUF files; name one of them, such as {}", folder.string(),
           entry.path().string());
    }
  }
  if (error) fail("cannot open {}: {}", folder.string(), error.message());
  fail("{} has no config.json; name a Hugging Face model's folder or a GGUF file", folder.string());
}

}  // namespace

ModelFile read_hf_folder(const std::filesystem::path& folder) {
  require_config(folder);
  const HfConfig config = read_hf_config(folder);
  ModelFile model = read_safetensors(folder);
  add_text_sources(model);
  model.metadata = config.metadata;
  model.metadata.set("general.name", model_name(folder));

  // Old checkpoints store RoPE's frequencies, which follow from the settings.
  std::erase_if(model.tensors,
                [](const Tensor& tensor) { return tensor.name.ends_with("rotary_emb.inv_freq"); });
  for (Tensor& tensor : model.tensors) {
    rename(tensor, config, folder);
    if (tensor.shape.size() == 1) widen_vector(tensor, model);
  }
  if (!config.rope_divisors.empty())
    model.tensors.push_back(own_vector("rope_freqs.weight", config.rope_divisors, model));
  resolve_tying(config, model);
  check_distinct(model.tensors, folder);
  read_vocabulary(config, model);
  return model;
}

}  // namespace trivet
