#include "models/blocks/rope.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/fail.h"

namespace trivet {
namespace {

constexpr std::string_view kBetaFastKey = "rope.scaling.yarn_beta_fast";
constexpr std::string_view kBetaSlowKey = "rope.scaling.yarn_beta_slow";
constexpr std::string_view kTruncateKey = "rope.scaling.yarn_truncate";
constexpr std::string_view kExtrapolationKey = "rope.scaling.yarn_ext_factor";
constexpr std::string_view kMagnitudeKey = "rope.scaling.yarn_attn_factor";
constexpr std::string_view kLogMultiplierKey = "rope.scaling.yarn_log_multiplier";
/// Without YaRN, these mean nothing.
constexpr std::array kYarnKeys{kOriginalContextKey, kBetaFastKey,  kBetaSlowKey,     kTruncateKey,
                               kExtrapolationKey,   kMagnitudeKey, kLogMultiplierKey};

/// What multiplies the cosines and sines: the paper's 1 + 0.1 ln(factor), unless the file says otherwise.
float yarn_magnitude(Settings& settings, float factor) {
  const float growth = 0.1F * std::log(std::max(factor, 1.0F));
  // transformers calls it `mscale_all_dim`. With 1, as in Mistral's models, the magnitude is 1.
  const float log_multiplier = settings.real(kLogMultiplierKey, 0);
  if (log_multiplier < 0) settings.refuse(kLogMultiplierKey, "is below 0");
  const float usual = (1 + growth) / (1 + log_multiplier * growth);
  const float stated = settings.positive(kMagnitudeKey, usual);
  // llama.cpp's converter fills this key from `attention_factor`, which is the magnitude, and also from
  // vLLM's `attn_factor`, which transformers ignores. A value that is the inverse of the usual one is vLLM's,
  // and is ignored here too.
  return std::abs(stated * usual - 1) < 1e-4F ? usual : stated;
}

/// YaRN (Peng et al., 2023) slows the slow pairs by `factor`, keeps the fast ones, and blends those between.
void apply_yarn(RopeTable& rope, Settings& settings, double base, float factor, int trained_context,
                bool truncates_by_default) {
  const auto pairs = static_cast<double>(rope.frequencies.size());
  const int stated_context = settings.integer(kOriginalContextKey, 0, INT_MAX, 0);
  const int context = stated_context > 0 ? stated_context : trained_context;
  const auto pair_that_turns = [&](double turns) {
    return pairs * std::log(context / (turns * 2 * std::numbers::pi)) / std::log(base);
  };
  const double fast = pair_that_turns(settings.positive(kBetaFastKey, 32));
  const double slow = pair_that_turns(settings.positive(kBetaSlowKey, 1));
  const bool truncates = settings.flag(kTruncateKey, truncates_by_default);
  const double first = std::max(truncates ? std::floor(fast) : fast, 0.0);
  const double last = std::min(truncates ? std::ceil(slow) : slow, 2 * pairs - 1);
  const double span = last == first ? 0.001 : last - first;
  // How far the fast pairs keep their speed. With 0, all pairs are slowed.
  const double extrapolation = settings.real(kExtrapolationKey, 1);
  if (extrapolation < 0 || extrapolation > 1) settings.refuse(kExtrapolationKey, "must be from 0 to 1");
  for (size_t i = 0; i < rope.frequencies.size(); ++i) {
    const double on_ramp = std::clamp((static_cast<double>(i) - first) / span, 0.0, 1.0);
    const double slowed = std::lerp(1.0, on_ramp, extrapolation);
    rope.frequencies[i] *= static_cast<float>(1 - slowed + slowed / factor);
  }
  rope.magnitude = yarn_magnitude(settings, factor);
}

void divide(std::vector<float>& frequencies, const Tensor& tensor) {
  const std::vector<float> divisors = tensor.rows() == 1 ? tensor.to_floats() : std::vector<float>();
  if (divisors.size() != frequencies.size() ||
      !std::ranges::all_of(divisors, [](float d) { return d > 0; })) {
    fail("tensor {} must hold {} numbers above 0; the file is damaged or was converted wrongly", tensor.name,
         frequencies.size());
  }
  for (size_t i = 0; i < divisors.size(); ++i)
    frequencies[i] = divisors[i] < kStillPairDivisor ? frequencies[i] / divisors[i] : 0;
}

float read_base(Settings& settings, const RopeDefaults& defaults) {
  // 0 is not "the default": Ollama writes it when it fails to find the base in config.json.
  const float base = settings.real(defaults.base_key, defaults.base);
  if (base <= 1) settings.refuse(defaults.base_key, fmt::format("is {}, but must be above 1", base));
  return base;
}

void apply_scaling(RopeTable& rope, const ModelSource& source, float base, bool truncates_yarn) {
  Settings& settings = source.settings;
  const std::string scaling = settings.text("rope.scaling.type", "linear");
  const float factor = settings.positive("rope.scaling.factor", settings.positive("rope.scale_linear", 1));
  for (const std::string_view key : kYarnKeys) settings.ignore(key);
  if (scaling == "linear") {
    for (float& frequency : rope.frequencies) frequency /= factor;
  } else if (scaling == "yarn") {
    apply_yarn(rope, settings, base, factor, source.sizes.trained_context, truncates_yarn);
  } else if (scaling != "none") {
    settings.refuse("rope.scaling.type",
                    fmt::format("is '{}', but only linear and yarn are supported", scaling));
  }
  rope.magnitude *= settings.positive("rope.scaling.attn_factor", 1);
}

/// The pairs take time, row and column in turn, for as long as the last two have pairs left.
std::vector<int32_t> read_axes(Settings& settings, int pairs) {
  constexpr int kAxes = 3;
  constexpr std::string_view kKey = "rope.dimension_sections";
  if (!settings.holds_list(kKey)) return {};
  const std::vector<int> sections = settings.integers_by_layer(kKey, kAxes, 0, kMaxHeadSize);
  std::vector<int32_t> axes(pairs);
  for (int pair = 0; pair < pairs; ++pair)
    axes[pair] = pair / kAxes < sections[pair % kAxes] ? pair % kAxes : 0;
  return axes;
}

}  // namespace

std::shared_ptr<const RopeTable> read_rope(const ModelSource& source, int head_size,
                                           const RopeDefaults& defaults) {
  Settings& settings = source.settings;
  if (!defaults.rotates) {
    settings.ignore(defaults.base_key);
    settings.ignore(defaults.dimensions_key);
    return std::make_shared<const RopeTable>();
  }
  const int dimensions = settings.multiple_of(defaults.dimensions_key, 2, head_size, head_size);
  const float base = read_base(settings, defaults);

  // In F32, as the models were trained: at a late position, the last bit of a frequency shows.
  RopeTable rope;
  for (int i = 0; i < dimensions; i += 2)
    rope.frequencies.push_back(1 / std::pow(base, static_cast<float>(i) / static_cast<float>(dimensions)));
  if (defaults.is_scaled) apply_scaling(rope, source, base, defaults.truncates_yarn);
  if (const Tensor* divisors = defaults.takes_divisors ? settings.tensor(defaults.divisors) : nullptr)
    divide(rope.frequencies, *divisors);
  rope.axes = read_axes(settings, dimensions / 2);
  return std::make_shared<const RopeTable>(std::move(rope));
}

}  // namespace trivet
