// Llama's folders, and the settings of those like them.
#include <fmt/format.h>

#include "files/reading/damage.h"
#include "files/views/tensor_views.h"
#include "models/huggingface/config.h"

namespace trivet {

void read_llama_settings(const JsonValue& json, HfConfig& config) {
  require_layer_types(json, {"full_attention"});
  config.set("feed_forward_length", read_size(json["intermediate_size"]));
}

/// GGUF rotates adjacent pairs where transformers rotates halves, so each head of q and k is interleaved.
void convert_llama(const HfConfig& config, ModelFile& model) {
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

}  // namespace trivet
