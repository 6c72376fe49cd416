#include "models/blocks/attention_spec.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>

namespace trivet {
namespace {

/// Far beyond any real model, and small enough that no size overflows.
constexpr int kMaxHeads = 4096;
constexpr std::string_view kHeadsKey = "attention.head_count";
constexpr std::string_view kKvHeadsKey = "attention.head_count_kv";

void read_head_sizes(Settings& settings, int usual_size, AttentionSpec& spec) {
  spec.key_size = settings.multiple_of("attention.key_length", 2, kMaxHeadSize, usual_size);
  spec.value_size = settings.integer("attention.value_length", 1, INT_MAX, spec.key_size);
  if (spec.value_size != spec.key_size) {
    settings.refuse("attention.value_length", "differs from the key length, which is not supported");
  }
  spec.scale = settings.positive("attention.scale", 1 / std::sqrt(static_cast<float>(spec.key_size)));
}

/// For each layer, 1 if it has the window. The file gives such a list, or a period.
std::vector<int> read_window_pattern(Settings& settings, int layers, int usual_period) {
  constexpr std::string_view kKey = "attention.sliding_window_pattern";
  if (settings.holds_list(kKey)) return settings.integers_by_layer(kKey, layers, 0, 1);
  const int period = settings.integer(kKey, 0, INT_MAX, usual_period);
  std::vector<int> pattern(layers);
  for (int layer = 0; layer < layers; ++layer)
    pattern[layer] = period == 0 || (layer + 1) % period != 0 ? 1 : 0;
  return pattern;
}

}  // namespace

std::vector<AttentionSpec> read_attention(const ModelSource& source, AttentionSpec common,
                                          const RopeDefaults& rope) {
  Settings& settings = source.settings;
  const int layers = source.sizes.layers;
  const std::vector<int> heads = settings.integers_by_layer(kHeadsKey, layers, 0, kMaxHeads);
  const std::vector<int> kv_heads =
      settings.contains(kKvHeadsKey) ? settings.integers_by_layer(kKvHeadsKey, layers, 0, kMaxHeads) : heads;
  if (std::ranges::max(heads) == 0) settings.refuse(kHeadsKey, "is 0");
  read_head_sizes(settings, source.sizes.width / std::ranges::max(heads), common);
  const bool is_encoder = common.mask == AttentionSpec::Mask::Encoder;
  if (!settings.flag("attention.causal", true) && !is_encoder) {
    settings.refuse("attention.causal", "is false, so the model cannot generate text");
  }
  common.window = settings.integer("attention.sliding_window", 0, INT_MAX, 0);
  common.keeps_all_positions = true;
  if (common.window == 0) settings.ignore(kWindowRopeBaseKey);
  common.rope = read_rope(source, common.key_size, rope);

  std::vector<AttentionSpec> specs(layers, common);
  for (int layer = 0; layer < layers; ++layer) {
    if (kv_heads[layer] > 0 && heads[layer] % kv_heads[layer] != 0) {
      settings.refuse(kKvHeadsKey, fmt::format("is {}, which does not divide the {} heads", kv_heads[layer],
                                               heads[layer]));
    }
    specs[layer].heads = heads[layer];
    specs[layer].kv_heads = kv_heads[layer];
    // An encoder's layer never needs its keys and values again, so the next one may overwrite them.
    specs[layer].cache = is_encoder ? "encoder" : fmt::format("layer {}", layer);
  }
  return specs;
}

void alternate_windows(const ModelSource& source, std::vector<AttentionSpec>& layers, int period,
                       const std::shared_ptr<const RopeTable>& window_rope) {
  const std::vector<int> has_window = read_window_pattern(source.settings, source.sizes.layers, period);
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    AttentionSpec& spec = layers[layer];
    if (has_window[layer] == 0) spec.window = 0;
    if (spec.window == 0) continue;
    spec.keeps_all_positions = false;
    if (window_rope != nullptr) spec.rope = window_rope;
  }
}

}  // namespace trivet
