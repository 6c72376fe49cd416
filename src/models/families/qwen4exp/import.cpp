#include "models/families/qwen4exp/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "files/gguf/constants.h"
#include "files/reading/damage.h"
#include "files/views/tensor_views.h"
#include "models/families/qwen35/import.h"
#include "models/import/huggingface/config.h"

namespace trivet::qwen4exp {
namespace {

constexpr std::array kOuterModules{
    ModuleName{"model.hyper_connection_mixer.hc_norm", "output_hc_norm"},
    ModuleName{"model.hyper_connection_mixer.input_mix_weight_down", "output_hc_down"},
    ModuleName{"model.hyper_connection_mixer.input_mix_weight_up", "output_hc_up"},
    ModuleName{"ngram_table", "per_layer_token_embd"},
};

constexpr std::array kLayerModules{
    ModuleName{"attn_hyper_connection.hc_norm", "hc_attn_norm"},
    ModuleName{"attn_hyper_connection.input_mix_weight_down", "hc_attn_down"},
    ModuleName{"attn_hyper_connection.input_mix_weight_up", "hc_attn_up"},
    ModuleName{"attn_hyper_connection.block_inject_weight", "hc_attn_inject"},
    ModuleName{"mlp_hyper_connection.hc_norm", "hc_ffn_norm"},
    ModuleName{"mlp_hyper_connection.input_mix_weight_down", "hc_ffn_down"},
    ModuleName{"mlp_hyper_connection.input_mix_weight_up", "hc_ffn_up"},
    ModuleName{"mlp_hyper_connection.block_inject_weight", "hc_ffn_inject"},
    ModuleName{"self_attn.indexer.index_qk_proj", "indexer.qk_proj"},
    ModuleName{"self_attn.indexer.q_layernorm", "indexer.q_norm"},
    ModuleName{"self_attn.indexer.k_layernorm", "indexer.k_norm"},
    ModuleName{"ple.key_proj", "ple_key"},
    ModuleName{"ple.value_proj", "ple_value"},
    ModuleName{"ple.norm_key", "ple_norm_key"},
    ModuleName{"ple.norm_query", "ple_norm_query"},
    ModuleName{"ple.norm_conv", "ple_norm_conv"},
    ModuleName{"ple.conv1d", "ple_conv1d"},
};

/// Its delta nets, attention and experts are stored as those of Qwen3.5's mixtures.
HfClass base_class() {
  const std::vector<HfClass> classes = qwen35::hf_classes();
  HfClass base = *std::ranges::find(classes, "qwen35moe", &HfClass::gguf_name);
  base.mtp_modules = {};
  return base;
}

void read_ngram_settings(const JsonValue& json, HfConfig& config) {
  const std::vector<JsonValue> layers = json["ple_layer_ids"].items();
  if (layers.empty()) return;
  if (layers.size() > 1) json["ple_layer_ids"].reject("but Trivet supports one n-gram table");
  config.set("ple.layers", std::vector{read_size(layers.front()) - 1});
  config.set("ple.ngram_size", read_size(json["ngram_size"], 3));
  config.set("ple.heads_per_ngram", read_size(json["heads_per_ngram"], 8));
  config.set("ple.conv_kernel", read_size(json["ple_conv_kernel_size"], 4));
  const JsonValue ends = json["eos_token_id"];
  config.set("ple.eos_token_id",
             (ends.is_array() && !ends.items().empty() ? ends.items().front() : ends).as<int64_t>());
}

void read_own_settings(const JsonValue& json, HfConfig& config) {
  base_class().read_settings(json, config);
  if (json["output_gate_type"].value_or<std::string>("") != "sigmoid")
    json["output_gate_type"].reject("but Trivet supports only \"sigmoid\"");
  if (read_size(json["indexer_kv_heads"]) != 1) json["indexer_kv_heads"].reject("but must be 1");
  config.set("expert_weights_norm", json["norm_topk_prob"].value_or(true));
  config.set("hyper_connection.count", read_size(json["hc_count"], 4));
  config.set("hyper_connection.low_rank", read_size(json["hc_lowrank"], 320));
  config.set("attention.indexer.head_count", read_size(json["indexer_n_heads"]));
  config.set("attention.indexer.key_length", read_size(json["indexer_head_dim"]));
  config.set("attention.indexer.top_k", read_size(json["indexer_budget"]));
  config.set("attention.compress_ratios", read_size(json["indexer_compress_ratio"]));
  read_ngram_settings(json, config);
}

/// Moves a vector of 64-bit integers from the tensors to the settings.
void move_hash_constants(std::string_view name, std::string_view key, ModelFile& model) {
  const std::vector<Tensor> found = model.take_all(fmt::format(".ple_embedding.{}", name));
  if (found.size() != 1 || found[0].type != kIndexType.type || found[0].bytes() > 4096)
    fail_damaged(model.path, fmt::format("it needs one short tensor of 64-bit integers named '{}'", name));
  std::vector<std::byte> scratch;
  std::vector<int64_t> values(found[0].columns() / 2);
  std::memcpy(values.data(), found[0].read_rows(0, 1, scratch).data(), sizeof(int64_t) * values.size());
  model.metadata.set(model.key(key), std::move(values), static_cast<uint32_t>(gguf::ValueType::U64));
}

/// A checkpoint has the table in numbered shards, or whole.
void gather_ngram_table(ModelFile& model) {
  if (!model.metadata.contains(model.key("ple.layers"))) return;
  std::vector<Tensor> shards = model.take_all(".ple_embedding.ngram_embedding.");
  if (shards.empty()) fail_damaged(model.path, "it has no n-gram table");
  std::ranges::sort(shards, {}, [](const Tensor& shard) { return std::pair(shard.name.size(), shard.name); });
  for (size_t i = 0; i < shards.size() && shards.size() > 1; ++i) {
    if (!shards[i].name.ends_with(fmt::format(".shard_{}.weight", i)) || shards[i].type != shards[0].type ||
        shards[i].columns() != shards[0].columns()) {
      fail_damaged(model.path, fmt::format("shard {} of the n-gram table is missing or unlike the first", i));
    }
  }
  model.metadata.set(model.key("embedding_length_per_layer_input"), shards[0].columns());
  model.tensors.push_back(renamed(concatenate_rows(std::move(shards)), "ngram_table.weight"));
  move_hash_constants("layer_multipliers", "ple.layer_multipliers", model);
  move_hash_constants("ngram_heads_vocab_sizes", "ple.head_vocab_sizes", model);
  move_hash_constants("ngram_heads_offsets", "ple.head_offsets", model);
}

/// Also lists the block size for each layer, with 0 for those that have no indexer.
void split_indexers(const HfConfig& config, ModelFile& model) {
  const int64_t size = config.get("attention.indexer.key_length");
  const int64_t queries = config.get("attention.indexer.head_count") * size;
  if (config.layers > std::ssize(model.tensors)) fail_damaged(model.path, "it has fewer tensors than layers");
  std::vector<int64_t> ratios(config.layers);
  for (const Tensor& both : model.take_all(".indexer.qk_proj.")) {
    if (both.rows() != queries + size)
      fail_damaged(model.path,
                   fmt::format("tensor '{}' does not match the indexer in config.json", both.name));
    const auto part = [&](std::string_view name, int64_t first, int64_t rows) {
      return renamed(pick_rows(both, {both.columns(), rows}, [=](int64_t row) { return first + row; }),
                     both.name_with("qk_proj", name));
    };
    model.tensors.push_back(part("q_proj", 0, queries));
    model.tensors.push_back(part("k_proj", queries, size));
    ratios[both.layer().value_or(0)] = config.get("attention.compress_ratios");
  }
  model.metadata.set(model.key("attention.compress_ratios"), std::move(ratios));
}

void convert_tensors(const HfConfig& config, ModelFile& model) {
  base_class().convert(config, model);
  split_indexers(config, model);
  for (Tensor& tensor : model.tensors) {
    if (tensor.name_has(".ple_norm_")) tensor = widen(tensor, [](float weight) { return 1 + weight; });
    if (tensor.name_has(".ple_conv1d.")) tensor.shape = {tensor.columns(), tensor.rows()};
  }
}

}  // namespace

HfClass hf_class() {
  HfClass own = base_class();
  own.text = {"Qwen4ExpForCausalLM", "qwen4_exp_text"};
  own.multimodal = {"Qwen4ExpForConditionalGeneration", "qwen4_exp"};
  own.gguf_name = "qwen4exp";
  own.modules.emplace_back(kLayerModules);
  own.top_modules = kOuterModules;
  own.read_settings = read_own_settings;
  own.before_renaming = gather_ngram_table;
  own.convert = convert_tensors;
  return own;
}

}  // namespace trivet::qwen4exp
