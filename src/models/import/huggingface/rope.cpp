#include "models/import/huggingface/rope.h"
#include "models/blocks/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

namespace trivet {
namespace {

/// Transformers 5 gathers in one object what 4 spreads over `rope_scaling` and the top level.
class RopeSettings {
 public:
  RopeSettings(const JsonValue& json, const HfClass& hf_class)
      : top_(json), rope_(json["rope_scaling"] ? json["rope_scaling"] : json["rope_parameters"]) {
    const JsonValue full = rope_["full_attention"];
    if (!full) return;
    if (!hf_class.has_rope_by_layer_type) full.reject("but Trivet needs one RoPE for all layers");
    rope_ = full;
  }

  JsonValue operator[](std::string_view key) const {
    return !rope_[key] && top_[key] ? top_[key] : rope_[key];
  }
  JsonValue type() const { return rope_["type"] && !rope_["rope_type"] ? rope_["type"] : rope_["rope_type"]; }

  /// Without a fallback it must be there.
  double positive(std::string_view key, double fallback = 0) const {
    const JsonValue value = (*this)[key];
    const double number = fallback > 0 ? value.value_or(fallback) : value.as<double>();
    if (number < 1e-30 || number > 1e30)
      value.reject("but must be a positive number in the range of a float");
    return number;
  }

  int64_t original_context(int64_t context) const {
    const JsonValue value = (*this)["original_max_position_embeddings"];
    const int64_t length = value.value_or(context);
    if (length < 1 || length > INT32_MAX) value.reject("but must be a positive 32-bit integer");
    return length;
  }

 private:
  JsonValue top_;
  JsonValue rope_;
};

/// Llama 3 slows the pairs that turn seldom over the original context, and blends into those that turn often.
std::vector<float> llama3_divisors(const RopeSettings& rope, double base, int64_t head_size,
                                   int64_t context) {
  const double factor = rope.positive("factor");
  const double few_turns = rope.positive("low_freq_factor", 1);
  const double many_turns = rope.positive("high_freq_factor", 4);
  if (many_turns <= few_turns) rope["high_freq_factor"].reject("but must be above 'low_freq_factor'");
  std::vector<float> divisors;
  for (int64_t i = 0; i < head_size; i += 2) {
    const double frequency = std::pow(base, -static_cast<double>(i) / static_cast<double>(head_size));
    const double turns =
        static_cast<double>(rope.original_context(context)) * frequency / (2 * std::numbers::pi);
    const double unscaled = std::clamp((turns - few_turns) / (many_turns - few_turns), 0.0, 1.0);
    divisors.push_back(static_cast<float>(1 / std::lerp(1 / factor, 1.0, unscaled)));
  }
  return divisors;
}

/// What multiplies the cosines and sines, where it is not the paper's 1 + 0.1 ln(factor).
std::optional<double> yarn_magnitude(const RopeSettings& rope, double factor) {
  if (rope["attention_factor"]) return rope.positive("attention_factor");
  if (rope["mscale"].value_or(0.0) == 0 || rope["mscale_all_dim"].value_or(0.0) == 0) return std::nullopt;
  const auto magnitude = [&](std::string_view key) {
    return 1 + 0.1 * rope.positive(key) * std::log(factor);
  };
  return magnitude("mscale") / magnitude("mscale_all_dim");
}

void read_yarn(const RopeSettings& rope, int64_t context, HfConfig& config) {
  const int64_t original = rope.original_context(context);
  const double factor = rope.positive("factor", static_cast<double>(context) / static_cast<double>(original));
  if (factor < 1) rope["factor"].reject("but must be at least 1");
  config.set("rope.scaling.type", "yarn");
  config.set("rope.scaling.factor", factor);
  config.set("rope.scaling.original_context_length", original);
  config.set("rope.scaling.yarn_truncate", rope["truncate"].value_or(true));
  if (rope["beta_fast"]) config.set("rope.scaling.yarn_beta_fast", rope.positive("beta_fast"));
  if (rope["beta_slow"]) config.set("rope.scaling.yarn_beta_slow", rope.positive("beta_slow"));
  if (const auto magnitude = yarn_magnitude(rope, factor))
    config.set("rope.scaling.yarn_attn_factor", *magnitude);
}

void read_longrope(const RopeSettings& rope, int64_t context, HfConfig& config) {
  for (const auto& [key, tensor] :
       {std::pair{"short_factor", kShortDivisors}, {"long_factor", kLongDivisors}}) {
    std::vector<float>& divisors = config.vectors[std::string(tensor)];
    for (const JsonValue& divisor : rope[key].items())
      divisors.push_back(static_cast<float>(read_positive(divisor)));
    if (2 * std::ssize(divisors) != config.get("rope.dimension_count"))
      rope[key].reject("but must have a number for each rotated pair");
  }
  const auto original = static_cast<double>(rope.original_context(context));
  const double factor = rope.positive("factor", static_cast<double>(context) / original);
  const double usual = factor > 1 ? std::sqrt(1 + std::log(factor) / std::log(original)) : 1;
  config.set(kOriginalContextKey, rope.original_context(context));
  config.set("rope.scaling.attn_factor", rope.positive("attention_factor", usual));
}

int64_t rotated_dimensions(const RopeSettings& rope, const HfConfig& config) {
  const double usual = config.hf_class->defaults.rotated_share;
  const double share = rope.positive("partial_rotary_factor", usual);
  if (usual == 1 && share != 1 && !config.hf_class->has_longrope)
    rope["partial_rotary_factor"].reject("but Trivet supports only 1");
  if (share > 1) rope["partial_rotary_factor"].reject("but must be at most 1");
  return static_cast<int64_t>(share * static_cast<double>(config.head_size));
}

}  // namespace

void read_hf_rope(const JsonValue& json, int64_t context, HfConfig& config) {
  const RopeSettings rope(json, *config.hf_class);
  const int64_t dimensions = rotated_dimensions(rope, config);
  const double base = rope.positive("rope_theta", config.hf_class->defaults.rope_base);
  config.set("rope.freq_base", base);
  config.set("rope.dimension_count", dimensions);

  const auto type = rope.type().value_or<std::string>("default");
  if (config.hf_class->has_longrope && rope["long_factor"]) {
    read_longrope(rope, context, config);
  } else if (type == "linear") {
    config.set("rope.scaling.type", "linear");
    config.set("rope.scaling.factor", rope.positive("factor"));
  } else if (type == "yarn") {
    read_yarn(rope, context, config);
  } else if (type == "llama3") {
    config.vectors["rope_freqs.weight"] = llama3_divisors(rope, base, dimensions, context);
  } else if (type != "default") {
    rope.type().reject("but Trivet supports only default, linear, yarn and llama3 RoPE");
  }
}

}  // namespace trivet
