#include "models/families/bert/import.h"

#include <fmt/format.h>

#include <algorithm>

#include "files/reading/damage.h"
#include "files/views/tensor_views.h"
#include "files/vocabulary/keys.h"
#include "models/import/huggingface/config.h"
#include "models/settings/hyperparameters.h"
#include "models/settings/pooling_keys.h"

namespace trivet::bert {
namespace {

constexpr std::array kOuterModules{
    ModuleName{"embeddings.word_embeddings", "token_embd"},
    ModuleName{"embeddings.position_embeddings", "position_embd"},
    ModuleName{"embeddings.token_type_embeddings", "token_types"},
    ModuleName{"embeddings.LayerNorm", "token_embd_norm"},
    ModuleName{"emb_ln", "token_embd_norm"},
    ModuleName{"pooler.dense", kPooler},
    ModuleName{"classifier", kRankingHead},
    ModuleName{"classifier.dense", kPooler},
    ModuleName{"classifier.out_proj", kRankingHead},
};

constexpr std::array kLayerModules{
    ModuleName{"attention.self.query", "attn_q"},
    ModuleName{"attention.self.key", "attn_k"},
    ModuleName{"attention.self.value", "attn_v"},
    ModuleName{"attention.output.dense", "attn_output"},
    ModuleName{"attention.output.LayerNorm", "attn_output_norm"},
    ModuleName{"intermediate.dense", "ffn_up"},
    ModuleName{"output.dense", "ffn_down"},
    ModuleName{"output.LayerNorm", "layer_output_norm"},
};

constexpr std::array kNomicModules{
    ModuleName{"attn.Wqkv", "attn_qkv"},      ModuleName{"attn.out_proj", "attn_output"},
    ModuleName{"norm1", "attn_output_norm"},  ModuleName{"mlp.fc11", "ffn_up"},
    ModuleName{"mlp.fc12", "ffn_gate"},       ModuleName{"mlp.fc2", "ffn_down"},
    ModuleName{"norm2", "layer_output_norm"},
};

/// Empty for a head that only pretraining uses.
std::string usual_name(std::string name) {
  for (const std::string_view prefix : {"bert.", "roberta."}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  if (name.starts_with("cls.") || name.starts_with("lm_head.")) return "";
  for (const std::string_view prefix : {"encoder.layer.", "encoder.layers."}) {
    if (name.starts_with(prefix)) name.replace(0, prefix.size(), "model.layers.");
  }
  // The first checkpoints have TensorFlow's names for a LayerNorm's weight and bias.
  if (name.ends_with(".gamma")) name.replace(name.rfind('.'), std::string::npos, ".weight");
  if (name.ends_with(".beta")) name.replace(name.rfind('.'), std::string::npos, ".bias");
  return name;
}

void refuse_flags(const JsonValue& json, std::initializer_list<std::string_view> flags) {
  for (const std::string_view flag : flags) {
    if (json[flag].value_or(false)) json[flag].reject("which Trivet does not support");
  }
}

void read_encoder_settings(const JsonValue& json, const JsonValue& inner_width, const JsonValue& epsilon,
                           HfConfig& config) {
  config.set("feed_forward_length", read_size(inner_width));
  config.set("attention.causal", false);
  config.set(kLayerNormEpsilonKey, read_positive(epsilon, 1e-12));
  config.metadata.erase(fmt::format("{}.{}", config.gguf_name, kRmsEpsilonKey));
  config.metadata.set(tokenizer_keys::kSegmentCount, json["type_vocab_size"].value_or<int64_t>(2));
}

void read_bert_settings(const JsonValue& json, HfConfig& config) {
  refuse_flags(json, {"is_decoder", "add_cross_attention"});
  if (json["position_embedding_type"].value_or<std::string>("absolute") != "absolute")
    json["position_embedding_type"].reject("but Trivet supports only \"absolute\"");
  read_encoder_settings(json, json["intermediate_size"], json["layer_norm_eps"], config);
}

/// Its positions start after the padding token's id.
void read_roberta_settings(const JsonValue& json, HfConfig& config) {
  read_bert_settings(json, config);
  const auto padding = json["pad_token_id"].value_or<int64_t>(1);
  if (padding < 0 || padding >= config.get("context_length") - 1)
    json["pad_token_id"].reject("but must be the number of a position");
  config.set("context_length", config.get("context_length") - padding - 1);
}

/// Nomic's own code and transformers have different keys, and a config.json may have either set.
void read_nomic_settings(const JsonValue& json, HfConfig& config) {
  refuse_flags(json, {"causal", "prenorm", "parallel_block", "rotary_emb_interleaved", "use_rms_norm"});
  if (json["activation_function"].value_or<std::string>("swiglu") != "swiglu")
    json["activation_function"].reject("but Trivet supports only \"swiglu\"");
  if (json["rotary_emb_fraction"].value_or(1.0) != 1) json["rotary_emb_fraction"].reject("but must be 1");
  const JsonValue rope = json["rope_parameters"];
  // Dynamic scaling starts only past the trained length.
  if (const auto type = rope["rope_type"].value_or<std::string>("default");
      type != "default" && type != "dynamic")
    rope["rope_type"].reject("which Trivet does not support");
  const auto either = [](const JsonValue& first, const JsonValue& second) { return first ? first : second; };
  config.set("rope.freq_base",
             read_positive(either(rope["rope_theta"], json["rotary_emb_base"]), kNomicRopeBase));
  config.set("context_length", read_size(json["max_trained_positions"], config.get("context_length")));
  read_encoder_settings(json, either(json["n_inner"], json["intermediate_size"]),
                        either(json["layer_norm_epsilon"], json["layer_norm_eps"]), config);
}

void convert(const HfConfig& config, ModelFile& model) {
  if (model.find("cls.output.weight") == nullptr) {
    // An embedder's checkpoint keeps a pooler that nothing uses.
    std::erase_if(model.tensors, [](const Tensor& tensor) { return tensor.name.starts_with("cls."); });
  } else {
    model.metadata.set(model.key(kPoolingKey), static_cast<int64_t>(PoolingType::Rank));
  }
  const auto table = std::ranges::find(model.tensors, "position_embd.weight", &Tensor::name);
  if (table == model.tensors.end() || config.hf_class->read_settings != read_roberta_settings) return;
  const int64_t positions = config.get("context_length");
  const int64_t unused = table->rows() - positions;
  if (unused < 0) fail_damaged(model.path, "it has fewer positions than config.json says");
  *table = pick_rows(*table, {table->columns(), positions}, [unused](int64_t row) { return row + unused; });
}

HfClass encoder_class(HfName name, void (*read_settings)(const JsonValue&, HfConfig&)) {
  return {.text = name,
          .gguf_name = "bert",
          .modules = {kLayerModules},
          .top_modules = kOuterModules,
          .read_settings = read_settings,
          .convert = convert,
          .activations = {"gelu"},
          .has_usual_rope = false,
          .defaults = {.context = 512, .ties_embeddings = true},
          .usual_name = usual_name,
          .can_pool = true};
}

}  // namespace

std::vector<HfClass> hf_classes() {
  HfClass nomic = encoder_class({"NomicBertModel", "nomic_bert"}, read_nomic_settings);
  nomic.gguf_name = "nomic-bert";
  nomic.modules = {kNomicModules};
  nomic.activations = {"silu", "swish"};
  nomic.defaults.context = 2048;
  return {encoder_class({"BertModel", "bert"}, read_bert_settings),
          encoder_class({"BertForSequenceClassification", "bert"}, read_bert_settings),
          encoder_class({"XLMRobertaModel", "xlm-roberta"}, read_roberta_settings),
          encoder_class({"XLMRobertaForSequenceClassification", "xlm-roberta"}, read_roberta_settings),
          nomic};
}

}  // namespace trivet::bert
