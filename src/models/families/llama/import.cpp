#include "models/families/llama/import.h"

#include <fmt/format.h>

#include "files/reading/damage.h"
#include "files/views/tensor_views.h"
#include "models/huggingface/config.h"

namespace trivet::llama {
namespace {

/// GGUF rotates adjacent pairs where transformers rotates halves, so each head of q and k is interleaved.
void interleave_heads(const HfConfig& config, ModelFile& model) {
  const int64_t size = config.head_size;
  for (Tensor& tensor : model.tensors) {
    if (!tensor.name_has(".attn_q.") && !tensor.name_has(".attn_k.")) continue;
    if (tensor.shape.back() % size != 0) {
      fail_damaged(model.path, fmt::format("tensor '{}' is not made of heads of size {}", tensor.name, size));
    }
    tensor = reorder_outputs(tensor, [size](int64_t output) {
      const int64_t within = output % size;
      return output - within + within / 2 + within % 2 * (size / 2);
    });
  }
}

}  // namespace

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
