#include "models/families/llama/import.h"

#include "models/import/huggingface/config.h"

namespace trivet::llama {

std::vector<HfClass> hf_classes() {
  const auto hf_class = [](const HfName& name, const HfDefaults& defaults) {
    return HfClass{.text = name,
                   .gguf_name = "llama",
                   .modules = {kFfnNormModule, kDenseModules},
                   .read_settings = read_dense_layers,
                   .convert = interleave_heads,
                   .defaults = defaults};
  };
  return {hf_class({"LlamaForCausalLM", "llama"}, {.context = 2048}),
          hf_class({"MistralForCausalLM", "mistral"}, {.context = 131072, .window = 4096})};
}

/// Ollama repeats the key length as `head_dim`. Its converter derives the rotated dimensions from the model's
/// width without looking at that, though a Llama always rotates whole heads.
void repair_ollama(ModelFile& model) {
  Metadata& metadata = model.metadata;
  constexpr std::string_view kHeadDimKey = "llama.attention.head_dim";
  const auto head_size = metadata.get_or<int64_t>(kHeadDimKey, 0);
  // If the two differ, the key stays, and the model refuses it.
  if (head_size < 1 || metadata.get_or("llama.attention.key_length", head_size) != head_size) return;
  metadata.erase(kHeadDimKey);
  metadata.set("llama.attention.key_length", head_size);
  const auto heads = metadata.get_or<int64_t>("llama.attention.head_count", 0);
  const auto width = metadata.get_or<int64_t>("llama.embedding_length", 0);
  if (heads > 0 && metadata.get_or<int64_t>("llama.rope.dimension_count", 0) == width / heads)
    metadata.set("llama.rope.dimension_count", head_size);
}

}  // namespace trivet::llama
