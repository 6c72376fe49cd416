#include "models/families/deepseek4/config.h"

#include <climits>
#include <cmath>

#include "base/fail.h"
#include "ops/compressed.h"
#include "ops/hyper.h"

namespace trivet::deepseek4 {
namespace {

// Far beyond the real models, and small enough that no size overflows.
constexpr int kMaxHeads = 1024;
constexpr int kMaxEntries = 1 << 16;
constexpr int kMaxRank = 1 << 14;

/// Forks of llama.cpp wrote files under this architecture's name before it settled the keys and tensors.
void refuse_forks(const ModelFile& file) {
  const auto refuse = [](std::string_view missing) {
    fail(
        "this deepseek4 file has no {}, so it comes from a fork of llama.cpp; "
        "use the model as llama.cpp's own converter writes it",
        missing);
  };
  for (const char* key : {"deepseek4.attention.compress_ratios", "deepseek4.attention.output_group_count",
                          "deepseek4.hyper_connection.count"}) {
    if (!file.metadata.contains(key)) refuse(key);
  }
  for (const char* tensor : {"output_hc_fn.weight", "blk.0.attn_kv.weight"}) {
    if (file.find(tensor) == nullptr) refuse(tensor);
  }
}

/// The setting may be left out, but can have no other value.
void require(Settings& settings, std::string_view key, int wanted) {
  const int value = settings.integer(key, 0, INT_MAX, wanted);
  if (value != wanted) settings.refuse(key, fmt::format("is {}, but must be {}", value, wanted));
}

std::vector<int> read_ratios(Settings& settings, int layers) {
  constexpr std::string_view kKey = "attention.compress_ratios";
  std::vector<int> ratios;
  for (const double ratio : settings.numbers_by_layer(kKey, layers)) {
    if (ratio != 0 && ratio != kSparseRatio && ratio != kHeavyRatio)
      settings.refuse(kKey, fmt::format("holds {}, but only 0, {} and {} are supported", ratio, kSparseRatio,
                                        kHeavyRatio));
    ratios.push_back(static_cast<int>(ratio));
  }
  return ratios;
}

AttentionConfig read_attention_config(const ModelSource& source) {
  Settings& settings = source.settings;
  const int heads = settings.integer("attention.head_count", 1, kMaxHeads);
  const int head_size = settings.multiple_of("attention.key_length", kEntryGranule, kMaxEntrySize);
  require(settings, "attention.head_count_kv", 1);
  require(settings, "attention.value_length", head_size);

  const int groups = settings.divisor_of("attention.output_group_count", heads);
  const int index_size =
      settings.multiple_of("attention.indexer.key_length", kEntryGranule, ChooseEntriesOp::kMaxKeySize);
  const int smallest = std::min(head_size, index_size);
  settings.ignore(kRopeFinetunedKey);
  return {.heads = heads,
          .head_size = head_size,
          .query_rank = settings.integer("attention.q_lora_rank", 1, kMaxRank),
          .window = settings.integer("attention.sliding_window", 1, kMaxEntries),
          .output_groups = groups,
          .output_rank = settings.integer("attention.output_lora_rank", 1, kMaxRank),
          .index_heads = settings.integer("attention.indexer.head_count", 1, ChooseEntriesOp::kMaxHeads),
          .index_size = index_size,
          .chosen_blocks = settings.integer("attention.indexer.top_k", 1, kMaxEntries),
          .ratios = read_ratios(settings, source.sizes.layers),
          .window_rope = read_rope(source, smallest, {.is_scaled = false, .takes_divisors = false}),
          .block_rope = read_rope(
              source, smallest, {.base_key = "attention.compress_rope_freq_base", .takes_divisors = false})};
}

std::vector<double> read_swiglu_clamps(Settings& settings, int layers) {
  const std::vector<double> limits = settings.numbers_by_layer("swiglu_clamp_exp", layers);
  if (settings.contains("swiglu_clamp_shexp") &&
      settings.numbers_by_layer("swiglu_clamp_shexp", layers) != limits)
    settings.refuse("swiglu_clamp_shexp", "differs from swiglu_clamp_exp, which is not supported");
  return limits;
}

std::vector<MixtureOfExperts::Spec> read_expert_specs(const ModelSource& source) {
  Settings& settings = source.settings;
  constexpr auto kGating = MixtureOfExperts::Gating::SqrtSoftplus;
  require(settings, "expert_gating_func", static_cast<int>(kGating));
  if (!settings.contains("expert_weights_scale")) settings.refuse("expert_weights_scale", "is missing");
  settings.ignore("feed_forward_length");
  const int shared_experts = settings.integer("expert_shared_count", 0, kMaxChosenExperts);
  const int hashed_layers = settings.integer("hash_layer_count", 0, INT_MAX);
  const std::vector<double> limits = read_swiglu_clamps(settings, source.sizes.layers);

  auto specs = MixtureOfExperts::read_specs(source, {.gating = kGating, .norm = ""});
  for (int layer = 0; layer < source.sizes.layers; ++layer) {
    MixtureOfExperts::Spec& spec = specs[layer];
    spec.shared_width = spec.inner_width * shared_experts;
    // Only the tokens of an image are routed with this bias.
    settings.tensor(fmt::format("blk.{}.exp_probs_b_vl.bias", layer));
    spec.has_hash_routing = layer < hashed_layers;
    spec.has_choice_bias = !spec.has_hash_routing;
    spec.activation.limit = limits[layer] > 0 ? static_cast<float>(limits[layer]) : INFINITY;
  }
  return specs;
}

StreamConfig read_stream_config(const ModelSource& source) {
  Settings& settings = source.settings;
  constexpr int kMaxIterations = 1000;
  const int count = settings.integer("hyper_connection.count", HyperShape::kMinCount, HyperShape::kMaxCount);
  require(settings, "embedding_length_out", count * source.sizes.width);
  return {.count = count,
          .sinkhorn_iterations = settings.integer("hyper_connection.sinkhorn_iterations", 1, kMaxIterations),
          .epsilon = settings.positive("hyper_connection.epsilon"),
          .is_fused = source.options.fuses_hyper_connections};
}

}  // namespace

Config read_config(const ModelSource& source) {
  refuse_forks(source.settings.file());
  return {read_attention_config(source), read_stream_config(source), read_expert_specs(source)};
}

}  // namespace trivet::deepseek4
