#include "models/import/huggingface/folder.h"

#include <algorithm>

#include "base/fail.h"
#include "files/reading/damage.h"
#include "files/reading/tensor_placement.h"
#include "files/safetensors/reader.h"
#include "files/vocabulary/hf_tokenizer.h"
#include "models/import/huggingface/config.h"
#include "models/import/huggingface/names.h"
#include "models/import/huggingface/sentence_transformers.h"
#include "models/settings/pooling_keys.h"

namespace trivet {
namespace {

constexpr std::string_view kEmbedding = "token_embd.weight";
constexpr std::string_view kOutput = "output.weight";

Tensor own_vector(std::string name, std::vector<float> values, ModelFile& model) {
  const auto owned = std::make_shared<const std::vector<float>>(std::move(values));
  model.storage.push_back(owned);
  return {.name = std::move(name), .shape = {std::ssize(*owned)}, .data = std::as_bytes(std::span(*owned))};
}

/// Only the parts of a quantized matrix, which the architecture joins, may be integers.
void require_floats(const ModelFile& model) {
  for (const Tensor& tensor : model.tensors) {
    const bool is_part = tensor.name.ends_with(".blocks") || tensor.name.ends_with(".scales");
    if (is_part || is_weight_format(tensor.type)) continue;
    fail(
        "{} stores '{}' as integers, but Trivet needs F32, F16 or BF16; get the unquantized model or a GGUF "
        "file",
        model.path.string(), tensor.name);
  }
}

void resolve_tying(const HfConfig& config, ModelFile& model) {
  const auto output = std::ranges::find(model.tensors, kOutput, &Tensor::name);
  const bool generates = !model.metadata.contains(model.key(kPoolingKey));
  if (generates && !config.ties_embeddings && output == model.tensors.end()) {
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

ModelFile read_hf_folder(const std::filesystem::path& folder, void (*edit)(Tensor&)) {
  require_config(folder);
  const HfConfig config = read_hf_config(folder);
  ModelFile model = read_safetensors(folder);
  if (edit != nullptr) std::ranges::for_each(model.tensors, edit);
  model.metadata = config.metadata;
  model.metadata.set("general.name", model_name(folder));

  if (config.hf_class->before_renaming != nullptr) config.hf_class->before_renaming(model);
  rename_hf_tensors(config, model);
  check_names(model.tensors, folder);
  require_floats(model);
  if (config.hf_class->convert != nullptr) config.hf_class->convert(config, model);
  check_names(model.tensors, folder);
  for (const auto& [name, values] : config.vectors) model.tensors.push_back(own_vector(name, values, model));
  if (config.hf_class->can_pool) read_sentence_transformers(model);
  resolve_tying(config, model);
  read_vocabulary(config, model);
  if (config.hf_class->finish != nullptr) config.hf_class->finish(model);
  return model;
}

}  // namespace trivet
