// What Trivet knows about each of transformers' model classes. A new one is a row in kHfArchitectures.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace trivet {

/// A module's name in transformers and in GGUF, without ".weight" or ".bias".
struct ModuleName {
  std::string_view hf;
  std::string_view gguf;
  /// RoPE acts on its output.
  bool is_rotated = false;
};

inline constexpr std::array kTopModules{
    ModuleName{"model.embed_tokens", "token_embd"},
    ModuleName{"model.norm", "output_norm"},
    ModuleName{"lm_head", "output"},
};

/// These follow "model.layers.N." and "blk.N.".
inline constexpr std::array kLayerModules{
    ModuleName{"input_layernorm", "attn_norm"},     ModuleName{"self_attn.q_proj", "attn_q", true},
    ModuleName{"self_attn.k_proj", "attn_k", true}, ModuleName{"self_attn.v_proj", "attn_v"},
    ModuleName{"self_attn.o_proj", "attn_output"},  ModuleName{"post_attention_layernorm", "ffn_norm"},
    ModuleName{"mlp.gate_proj", "ffn_gate"},        ModuleName{"mlp.up_proj", "ffn_up"},
    ModuleName{"mlp.down_proj", "ffn_down"},
};

inline constexpr std::array kHeadNormModules{
    ModuleName{"self_attn.q_norm", "attn_q_norm"},
    ModuleName{"self_attn.k_norm", "attn_k_norm"},
};

struct HfArchitecture {
  std::string_view hf_class;
  std::string_view model_type;
  std::string_view gguf_name;
  /// What its layers have besides kLayerModules.
  std::span<const ModuleName> extra_modules;
  /// GGUF rotates adjacent pairs where transformers rotates halves, so the rotated modules' rows are
  /// reordered.
  bool interleaves_rope = false;

  // What transformers assumes where config.json is silent.
  int64_t default_context = 0;
  /// 0: the hidden size over the heads.
  int64_t default_head_size = 0;
  /// 0: the class does not read `sliding_window`.
  int64_t default_window = 0;
};

inline constexpr std::array kHfArchitectures{
    HfArchitecture{.hf_class = "LlamaForCausalLM",
                   .model_type = "llama",
                   .gguf_name = "llama",
                   .interleaves_rope = true,
                   .default_context = 2048},
    HfArchitecture{.hf_class = "MistralForCausalLM",
                   .model_type = "mistral",
                   .gguf_name = "llama",
                   .interleaves_rope = true,
                   .default_context = 131072,
                   .default_window = 4096},
    HfArchitecture{.hf_class = "Qwen2ForCausalLM",
                   .model_type = "qwen2",
                   .gguf_name = "qwen2",
                   .default_context = 32768},
    HfArchitecture{.hf_class = "Qwen3ForCausalLM",
                   .model_type = "qwen3",
                   .gguf_name = "qwen3",
                   .extra_modules = kHeadNormModules,
                   .default_context = 32768,
                   .default_head_size = 128},
};

}  // namespace trivet
