#include "engine/tiny_model.h"

#include <memory>
#include <utility>

#include "checks/rigs/random.h"

namespace trivet::test {
namespace {

template <class T>
void set_tensor(ModelFile& file, Tensor tensor, std::vector<T> values) {
  const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
  tensor.data = std::as_bytes(std::span(*owner));
  std::erase_if(file.tensors, [&](const Tensor& other) { return other.name == tensor.name; });
  file.tensors.push_back(std::move(tensor));
  file.storage.push_back(owner);
}

Metadata metadata_of(const ModelShape& shape) {
  Metadata metadata;
  const auto set = [&](const char* key, Metadata::Value value) {
    metadata.set(shape.architecture + "." + key, std::move(value));
  };
  metadata.set("general.architecture", shape.architecture);
  set("block_count", int64_t{shape.layers});
  set("context_length", int64_t{shape.context});
  set("embedding_length", int64_t{shape.width});
  set("feed_forward_length", int64_t{shape.feed_forward_width});
  set("attention.head_count", int64_t{shape.heads});
  set("attention.head_count_kv", int64_t{shape.kv_heads});
  set("attention.key_length", int64_t{shape.head_size});
  set("attention.layer_norm_rms_epsilon", 1e-5);
  return metadata;
}

}  // namespace

void set_vector(ModelFile& file, const std::string& name, std::vector<float> values) {
  Tensor tensor{.name = name, .shape = {static_cast<int64_t>(values.size())}};
  set_tensor(file, std::move(tensor), std::move(values));
}

ModelFile tiny_model(const ModelShape& shape) {
  ModelFile file{.path = "tiny.gguf", .metadata = metadata_of(shape)};
  Random random;
  const auto norm = [&](const std::string& name, int width) {
    set_vector(file, name + ".weight", random.gains(width));
  };
  const auto matrix = [&](const std::string& name, int columns, int rows) {
    set_tensor(file, {.name = name + ".weight", .type = shape.type, .shape = {columns, rows}},
               shape.header_only ? std::vector<std::byte>() : random.matrix(shape.type, rows, columns).bytes);
  };
  const auto attention_input = [&](const std::string& name, int heads) {
    matrix(name, shape.width, heads * shape.head_size);
    if (shape.architecture == "qwen2")
      set_vector(file, name + ".bias", random.normals(size_t{1} * heads * shape.head_size));
    if (shape.architecture == "qwen3" && !name.ends_with('v')) norm(name + "_norm", shape.head_size);
  };

  matrix("token_embd", shape.width, shape.vocabulary);
  for (int layer = 0; layer < shape.layers; ++layer) {
    const std::string block = "blk." + std::to_string(layer) + ".";
    norm(block + "attn_norm", shape.width);
    attention_input(block + "attn_q", shape.heads);
    attention_input(block + "attn_k", shape.kv_heads);
    attention_input(block + "attn_v", shape.kv_heads);
    matrix(block + "attn_output", shape.heads * shape.head_size, shape.width);
    norm(block + "ffn_norm", shape.width);
    matrix(block + "ffn_gate", shape.width, shape.feed_forward_width);
    matrix(block + "ffn_up", shape.width, shape.feed_forward_width);
    matrix(block + "ffn_down", shape.feed_forward_width, shape.width);
  }
  norm("output_norm", shape.width);
  if (!shape.tied) matrix("output", shape.width, shape.vocabulary);
  return file;
}

ModelFile large_header() {
  return tiny_model({.architecture = "qwen3",
                     .type = TensorType::Q4_K,
                     .layers = 36,
                     .width = 4096,
                     .feed_forward_width = 12288,
                     .heads = 32,
                     .kv_heads = 8,
                     .head_size = 128,
                     .vocabulary = 151936,
                     .context = 40960,
                     .header_only = true});
}

}  // namespace trivet::test
