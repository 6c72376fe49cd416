// The names of modules in transformers and in GGUF.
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

inline constexpr std::array kHeadNormModules{
    ModuleName{"self_attn.q_norm", "attn_q_norm"},
    ModuleName{"self_attn.k_norm", "attn_k_norm"},
};

inline constexpr std::array kDeltaNetModules{
    ModuleName{"linear_attn.in_proj_qkv", "attn_qkv"}, ModuleName{"linear_attn.in_proj_z", "attn_gate"},
    ModuleName{"linear_attn.in_proj_a", "ssm_alpha"},  ModuleName{"linear_attn.in_proj_b", "ssm_beta"},
    ModuleName{"linear_attn.conv1d", "ssm_conv1d"},    ModuleName{"linear_attn.A_log", "ssm_a"},
    ModuleName{"linear_attn.dt_bias", "ssm_dt.bias"},  ModuleName{"linear_attn.norm", "ssm_norm"},
    ModuleName{"linear_attn.out_proj", "ssm_out"},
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

inline constexpr std::array kSharedExpertModules{
    ModuleName{"mlp.shared_expert_gate", "ffn_gate_inp_shexp"},
    ModuleName{"mlp.shared_expert.gate_proj", "ffn_gate_shexp"},
    ModuleName{"mlp.shared_expert.up_proj", "ffn_up_shexp"},
    ModuleName{"mlp.shared_expert.down_proj", "ffn_down_shexp"},
};

inline constexpr std::array kGptOssModules{
    ModuleName{"self_attn.sinks", "attn_sinks.weight"},
    ModuleName{"mlp.router", "ffn_gate_inp"},
    ModuleName{"mlp.experts.gate_up_proj", "ffn_gate_up_exps.weight"},
    ModuleName{"mlp.experts.gate_up_proj_blocks", "ffn_gate_up_exps.blocks"},
    ModuleName{"mlp.experts.gate_up_proj_scales", "ffn_gate_up_exps.scales"},
    ModuleName{"mlp.experts.gate_up_proj_bias", "ffn_gate_up_exps.bias"},
    ModuleName{"mlp.experts.down_proj", "ffn_down_exps.weight"},
    ModuleName{"mlp.experts.down_proj_blocks", "ffn_down_exps.blocks"},
    ModuleName{"mlp.experts.down_proj_scales", "ffn_down_exps.scales"},
    ModuleName{"mlp.experts.down_proj_bias", "ffn_down_exps.bias"},
};

}  // namespace trivet
