// Phi-3, Phi-3.5-mini and Phi-4: Llama with fused matrices. Some rotate only a part of each head, and stretch
// their context by LongRoPE (Ding et al., 2024).

#include "models/family.h"

#include <climits>

#include "files/views/expert_tensors.h"
#include "files/views/tensor_views.h"
#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/residual.h"
#include "models/blocks/self_attention.h"
#include "models/import/huggingface/config.h"

namespace trivet::phi3 {
namespace {

constexpr std::array kOwnModules{
    ModuleName{"self_attn.qkv_proj", "attn_qkv"},
    ModuleName{"mlp.gate_up_proj", "ffn_up"},
    ModuleName{"mlp.down_proj", "ffn_down"},
};

Network read_network(const ModelSource& source) {
  // Without LongRoPE, the two are the same.
  const auto for_short_contexts = read_attention(source, {}, {.divisors = kShortDivisors});
  const auto for_long_contexts = read_attention(source, {}, {.divisors = kLongDivisors});
  const bool has_longrope = source.settings.tensor(kLongDivisors) != nullptr;
  const int original_context =
      has_longrope ? source.settings.integer(kOriginalContextKey, 1, INT_MAX) : INT_MAX;
  const auto inner_widths = source.widths("feed_forward_length");
  source.settings.ignore(kRopeFinetunedKey);

  return decoder(source.sizes, [=](const WeightReader& weights) {
    // Cached keys keep their rotation, so the choice goes by the length that a sequence may reach.
    const auto& attention =
        weights.memory().limits().context > original_context ? for_long_contexts : for_short_contexts;
    return Blocks{residual(SelfAttention(weights, attention[weights.layer()])),
                  residual(FeedForward(weights, {inner_widths[weights.layer()]}))};
  });
}

/// `ffn_up` holds the gate's rows too. A scale beside it is that of both matrices.
void split_feed_forward(ModelFile& model) {
  split_dense_gate_up(model, ".ffn_up.weight", ".ffn_gate.weight", ".ffn_up.weight");
  for (const Tensor& scale : model.take_all(".ffn_up.scale")) {
    model.tensors.push_back(scale);
    model.tensors.push_back(renamed(scale, scale.name_with("ffn_up", "ffn_gate")));
  }
}

void read_settings(const JsonValue& json, HfConfig& config) {
  read_dense_layers(json, config);
  if (const JsonValue window = json["sliding_window"])
    config.set("attention.sliding_window", read_size(window));
}

}  // namespace

Family family() {
  return {.architectures = {{.name = "phi3", .read = read_network, .prepare = split_feed_forward}},
          .hf_classes = {{.text = {"Phi3ForCausalLM", "phi3"},
                          .gguf_name = "phi3",
                          .modules = {kFfnNormModule, kOwnModules},
                          .read_settings = read_settings,
                          .has_longrope = true,
                          .defaults = {.context = 4096, .epsilon = 1e-5}}}};
}

}  // namespace trivet::phi3
