#include "engine/tiny_model.h"

#include <map>
#include <memory>
#include <utility>

#include "self_check/harness/random.h"

namespace trivet::test {
namespace {

constexpr int kDeltaKeyHeads = 2;
constexpr int kDeltaValueHeads = 4;
constexpr int kDeltaHeadSize = 32;
constexpr int kConvWidth = 4;
constexpr int kExperts = 4;
constexpr int kRank = 32;
constexpr int kStreams = 4;
constexpr int kRatio = 128;
const std::map<const char*, int64_t> kDeepSeekSizes{{"attention.q_lora_rank", kRank},
                                                    {"attention.output_lora_rank", kRank},
                                                    {"attention.output_group_count", 1},
                                                    {"attention.sliding_window", 24},
                                                    {"attention.indexer.head_count", 1},
                                                    {"attention.indexer.key_length", 32},
                                                    {"attention.indexer.top_k", 8},
                                                    {"expert_count", kExperts},
                                                    {"expert_used_count", kExperts},
                                                    {"expert_shared_count", 0},
                                                    {"expert_gating_func", 4},
                                                    {"hash_layer_count", 0},
                                                    {"hyper_connection.count", kStreams},
                                                    {"hyper_connection.sinkhorn_iterations", 20}};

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
  if (shape.architecture == "qwen35") {
    set("ssm.group_count", int64_t{kDeltaKeyHeads});
    set("ssm.time_step_rank", int64_t{kDeltaValueHeads});
    set("ssm.state_size", int64_t{kDeltaHeadSize});
    set("ssm.inner_size", int64_t{kDeltaValueHeads} * kDeltaHeadSize);
    set("ssm.conv_kernel", int64_t{kConvWidth});
  }
  if (shape.architecture == "gemma3") set("attention.sliding_window", int64_t{shape.window});
  if (shape.architecture == "gpt-oss") {
    set("attention.sliding_window", int64_t{shape.window});
    set("expert_count", int64_t{kExperts});
    set("expert_used_count", int64_t{2});
    set("expert_feed_forward_length", int64_t{shape.feed_forward_width});
  }
  if (shape.architecture == "deepseek4") {
    for (const auto& [key, value] : kDeepSeekSizes) set(key, value);
    set("attention.compress_ratios", std::vector<int64_t>(shape.layers, kRatio));
    set("attention.compress_rope_freq_base", 1e4);
    set("expert_feed_forward_length", int64_t{shape.feed_forward_width});
    set("expert_weights_scale", 1.0);
    set("swiglu_clamp_exp", 10.0);
    set("hyper_connection.epsilon", 1e-6);
  }
  return metadata;
}

class TinyModel {
 public:
  explicit TinyModel(const ModelShape& shape)
      : shape_(shape), file_{.path = "tiny.gguf", .metadata = metadata_of(shape)} {}

  ModelFile build() {
    matrix("token_embd", shape_.width, shape_.vocabulary);
    for (int layer = 0; layer < shape_.layers; ++layer) {
      const std::string block = "blk." + std::to_string(layer) + ".";
      norm(block + "attn_norm", shape_.width);
      if (is("deepseek4")) {
        deepseek_layer(block);
        continue;
      }
      is("qwen35") && layer % 2 == 0 ? delta_net(block) : attention(block);
      norm(block + (is("qwen35") || is("gpt-oss") ? "post_attention_norm" : "ffn_norm"), shape_.width);
      is("gpt-oss") ? experts(block) : feed_forward(block);
      if (is("gemma3")) {
        for (const char* name : {"post_attention_norm", "post_ffw_norm"}) norm(block + name, shape_.width);
      }
    }
    if (is("deepseek4")) mixes("output_hc", kStreams, 1);
    norm("output_norm", shape_.width);
    if (!shape_.tied) matrix("output", shape_.width, shape_.vocabulary);
    return std::move(file_);
  }

 private:
  bool is(std::string_view architecture) const { return shape_.architecture == architecture; }
  void norm(const std::string& name, int width) { set_vector(file_, name + ".weight", random_.gains(width)); }

  void normals(const std::string& name, int columns, int rows = 1, float deviation = 1) {
    set_tensor(file_, {.name = name, .shape = {columns, rows}},
               random_.normals(size_t{1} * columns * rows, deviation));
  }

  void matrix(const std::string& name, int columns, int rows, int count = 1) {
    Tensor tensor{.name = name + ".weight", .type = shape_.type, .shape = {columns, rows}};
    if (count > 1) tensor.shape.push_back(count);
    set_tensor(file_, std::move(tensor),
               shape_.header_only ? std::vector<std::byte>()
                                  : random_.matrix(shape_.type, rows * count, columns).bytes);
  }

  void attention_input(const std::string& name, int heads) {
    matrix(name, shape_.width, heads * shape_.head_size);
    if (is("qwen2")) normals(name + ".bias", heads * shape_.head_size);
    if ((is("qwen3") || is("qwen35") || is("gemma3")) && !name.ends_with('v'))
      norm(name + "_norm", shape_.head_size);
  }

  void attention(const std::string& block) {
    attention_input(block + "attn_q", is("qwen35") ? 2 * shape_.heads : shape_.heads);
    attention_input(block + "attn_k", shape_.kv_heads);
    attention_input(block + "attn_v", shape_.kv_heads);
    matrix(block + "attn_output", shape_.heads * shape_.head_size, shape_.width);
    if (is("gpt-oss")) normals(block + "attn_sinks.weight", shape_.heads);
  }

  void delta_net(const std::string& block) {
    constexpr int kValues = kDeltaValueHeads * kDeltaHeadSize;
    constexpr int kChannels = 2 * kDeltaKeyHeads * kDeltaHeadSize + kValues;
    matrix(block + "attn_qkv", shape_.width, kChannels);
    matrix(block + "attn_gate", shape_.width, kValues);
    matrix(block + "ssm_alpha", shape_.width, kDeltaValueHeads);
    matrix(block + "ssm_beta", shape_.width, kDeltaValueHeads);
    matrix(block + "ssm_out", kValues, shape_.width);
    normals(block + "ssm_conv1d.weight", kConvWidth, kChannels, 0.5F);
    normals(block + "ssm_dt.bias", kDeltaValueHeads);
    // So slow a decay that the state holds the whole text.
    set_vector(file_, block + "ssm_a", std::vector<float>(kDeltaValueHeads, -0.01F));
    norm(block + "ssm_norm", kDeltaHeadSize);
  }

  void feed_forward(const std::string& block) {
    matrix(block + "ffn_gate", shape_.width, shape_.feed_forward_width);
    matrix(block + "ffn_up", shape_.width, shape_.feed_forward_width);
    matrix(block + "ffn_down", shape_.feed_forward_width, shape_.width);
  }

  void experts(const std::string& block) {
    const auto with_bias = [&](const std::string& name, int columns, int rows) {
      matrix(block + name, columns, rows, kExperts);
      normals(block + name + ".bias", rows, kExperts, 0.1F);
    };
    // The bias decides which experts are chosen, so that no rounding can.
    normals(block + "ffn_gate_inp.weight", shape_.width, kExperts, 0.02F);
    set_vector(file_, block + "ffn_gate_inp.bias", {0, 3, 0, 3});
    with_bias("ffn_gate_exps", shape_.width, shape_.feed_forward_width);
    with_bias("ffn_up_exps", shape_.width, shape_.feed_forward_width);
    with_bias("ffn_down_exps", shape_.feed_forward_width, shape_.width);
  }

  void mixes(const std::string& name, int count, int scales) {
    normals(name + "_fn.weight", kStreams * shape_.width, count, 0.05F);
    normals(name + "_base.weight", count);
    normals(name + "_scale.weight", scales);
  }

  void deepseek_layer(const std::string& block) {
    const int size = shape_.head_size;
    for (const char* name : {"hc_attn", "hc_ffn"}) mixes(block + name, kStreams * (2 + kStreams), 3);
    matrix(block + "attn_q_a", shape_.width, kRank);
    matrix(block + "attn_q_b", kRank, shape_.heads * size);
    for (const char* name : {"attn_kv", "attn_compressor_kv", "attn_compressor_gate"})
      matrix(block + name, shape_.width, size);
    matrix(block + "attn_output_a", shape_.heads * size, kRank);
    matrix(block + "attn_output_b", kRank, shape_.width);
    norm(block + "attn_q_a_norm", kRank);
    for (const char* name : {"attn_kv_a_norm", "attn_compressor_norm"}) norm(block + name, size);
    normals(block + "attn_compressor_ape.weight", size, kRatio);
    normals(block + "attn_sinks.weight", shape_.heads);
    norm(block + "ffn_norm", shape_.width);
    normals(block + "ffn_gate_inp.weight", shape_.width, kExperts, 0.1F);
    normals(block + "exp_probs_b.bias", kExperts);
    for (const char* name : {"ffn_gate_exps", "ffn_up_exps"})
      matrix(block + name, shape_.width, shape_.feed_forward_width, kExperts);
    matrix(block + "ffn_down_exps", shape_.feed_forward_width, shape_.width, kExperts);
  }

  const ModelShape& shape_;
  ModelFile file_;
  Random random_;
};

}  // namespace

void set_vector(ModelFile& file, const std::string& name, std::vector<float> values) {
  Tensor tensor{.name = name, .shape = {static_cast<int64_t>(values.size())}};
  set_tensor(file, std::move(tensor), std::move(values));
}

ModelFile tiny_model(const ModelShape& shape) { return TinyModel(shape).build(); }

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
