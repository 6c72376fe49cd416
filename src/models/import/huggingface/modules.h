// The names, in transformers and in GGUF, of the modules that several families have.
#pragma once

#include <array>
#include <string_view>

namespace trivet {

/// Both leave out ".weight" and ".bias", unless the tensor has neither in transformers. "#" stands for the
/// number of an expert.
struct ModuleName {
  std::string_view hf;
  std::string_view gguf;
};

inline constexpr std::array kTopModules{
    ModuleName{"model.embed_tokens", "token_embd"},
    ModuleName{"model.norm", "output_norm"},
    ModuleName{"lm_head", "output"},
};

// The rest follow "model.layers.N." and "blk.N.".

inline constexpr std::array kAttentionModules{
    ModuleName{"input_layernorm", "attn_norm"},    ModuleName{"self_attn.q_proj", "attn_q"},
    ModuleName{"self_attn.k_proj", "attn_k"},      ModuleName{"self_attn.v_proj", "attn_v"},
    ModuleName{"self_attn.o_proj", "attn_output"},
};

/// The norm after attention. GGUF has two names for it, and each architecture uses one.
inline constexpr std::array kFfnNormModule{ModuleName{"post_attention_layernorm", "ffn_norm"}};
inline constexpr std::array kPostAttentionNormModule{
    ModuleName{"post_attention_layernorm", "post_attention_norm"}};

/// With kPostAttentionNormModule, for layers that have a norm before and after each sublayer.
inline constexpr std::array kFeedForwardNormModules{
    ModuleName{"pre_feedforward_layernorm", "ffn_norm"},
    ModuleName{"post_feedforward_layernorm", "post_ffw_norm"},
};

inline constexpr std::array kHeadNormModules{
    ModuleName{"self_attn.q_norm", "attn_q_norm"},
    ModuleName{"self_attn.k_norm", "attn_k_norm"},
};

inline constexpr std::array kDenseModules{
    ModuleName{"mlp.gate_proj", "ffn_gate"},
    ModuleName{"mlp.up_proj", "ffn_up"},
    ModuleName{"mlp.down_proj", "ffn_down"},
};

/// Checkpoints hold experts one by one, or all of a layer's in two tensors.
inline constexpr std::array kExpertModules{
    ModuleName{"mlp.gate", "ffn_gate_inp"},
    ModuleName{"mlp.experts.#.gate_proj", "ffn_gate_exps"},
    ModuleName{"mlp.experts.#.up_proj", "ffn_up_exps"},
    ModuleName{"mlp.experts.#.down_proj", "ffn_down_exps"},
    ModuleName{"mlp.experts.gate_up_proj", "ffn_gate_up_exps.weight"},
    ModuleName{"mlp.experts.down_proj", "ffn_down_exps.weight"},
};

}  // namespace trivet
