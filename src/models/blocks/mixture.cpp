#include "models/blocks/mixture.h"

#include <algorithm>
#include <climits>

#include "models/blocks/expert_banks.h"

namespace trivet {
namespace {

using Style = MixtureOfExperts::Style;

/// At most a bit for each weight, so that a layer that moves to the host always saves memory.
std::span<std::byte> landing_for(const WeightReader& weights, const Style& style) {
  constexpr size_t kMostBytes = size_t{64} << 20;
  if (!weights.memory().keeps_experts_on_host(weights.layer())) return {};
  const size_t own = weights.shard().of(style.experts).count;
  const size_t bytes = std::min(3 * own * style.hidden * weights.hyperparameters().width / 8, kMostBytes);
  if (bytes == 0) return {};
  return {weights.memory().scratch("experts' landing", bytes), bytes};
}

RouteOp read_router(const WeightReader& weights, const Style& style) {
  ModelMemory& memory = weights.memory();
  const auto floats_if = [&](bool is_wanted, std::string_view name, const std::vector<int64_t>& shape) {
    return is_wanted ? memory.floats({&weights.tensor(name, shape)}) : nullptr;
  };
  const int width = weights.hyperparameters().width;
  const int vocabulary = weights.hyperparameters().vocabulary;
  const int tokens = memory.limits().tokens;
  const ExpertLimits limits{tokens, width, std::max(style.hidden, style.shared_hidden), style.experts,
                            style.chosen};
  return {
      .width = width,
      .norm = style.norm.empty() ? RmsNorm{} : weights.norm(style.norm, width),
      .experts = style.experts,
      .chosen = style.chosen,
      .router = floats_if(true, "ffn_gate_inp.weight", {width, style.experts}),
      .bias = floats_if(style.has_biases, "ffn_gate_inp.bias", {style.experts}),
      .routing = style.routing,
      .choice_bias = floats_if(style.has_choice_bias, "exp_probs_b.bias", {style.experts}),
      .table = floats_if(style.has_table, "ffn_gate_tid2eid.weight", {style.chosen, vocabulary}),
      .vocabulary = vocabulary,
      .shared_gate = floats_if(style.gates_shared, "ffn_gate_inp_shexp.weight", {width}),
      .normalized = memory.activations("expert input", width),
      .choices = reinterpret_cast<ExpertChoice*>(
          memory.scratch("expert choices", sizeof(ExpertChoice) * tokens * style.chosen)),
      .shared_weights = style.gates_shared ? memory.activations("shared expert weights", 1) : nullptr,
      .scratch = memory.scratch("experts", expert_scratch_bytes(limits)),
  };
}

Routing read_routing(Settings& settings, MixtureOfExperts::Gating usual) {
  using enum MixtureOfExperts::Gating;
  constexpr std::string_view kGatingKey = "expert_gating_func";
  const int stated = settings.integer(kGatingKey, 0, static_cast<int>(SqrtSoftplus), 0);
  const auto gating = stated == 0 ? usual : static_cast<MixtureOfExperts::Gating>(stated);
  if (gating == Sigmoid) settings.refuse(kGatingKey, "is 2, for a sigmoid, which is not supported");

  const int groups = settings.integer("expert_group_count", 0, INT_MAX, 0);
  if (settings.integer("expert_group_used_count", 0, INT_MAX, groups) < groups && groups > 1)
    settings.refuse("expert_group_used_count",
                    "limits a token to some groups of experts, which is not supported");

  // A softmax over the chosen experts sums to 1, whatever the flag says.
  return {.score = gating == SqrtSoftplus ? Routing::Score::SqrtSoftplus : Routing::Score::Softmax,
          .normalizes = settings.flag("expert_weights_norm", true) || gating == SoftmaxOfChosen,
          .scale = settings.positive("expert_weights_scale", 1)};
}

}  // namespace

std::vector<Style> MixtureOfExperts::read_styles(Settings& settings, Hyperparameters& model, Style style,
                                                 std::string_view hidden_key) {
  style.experts = settings.integer("expert_count", 1, kMaxExperts);
  style.routing = read_routing(settings, style.gating);
  const std::vector<int> chosen = settings.integers_by_layer("expert_used_count", model.layers, 1,
                                                             std::min(style.experts, kMaxChosenExperts));
  const std::vector<int> hidden = read_widths(settings, hidden_key, model.layers);
  model.chosen_experts = std::ranges::max(chosen);

  std::vector<Style> styles(model.layers, style);
  for (int layer = 0; layer < model.layers; ++layer) {
    styles[layer].chosen = chosen[layer];
    styles[layer].hidden = hidden[layer];
  }
  return styles;
}

MixtureOfExperts::MixtureOfExperts(const WeightReader& weights, const Style& style)
    : route_(read_router(weights, style)) {
  for (const ExpertBank& bank : read_routed_experts(weights, style)) {
    mixes_.push_back({.x = route_.normalized,
                      .width = route_.width,
                      .experts = style.experts,
                      .chosen = style.chosen,
                      .choices = route_.choices,
                      .activation = style.activation,
                      .routed = bank,
                      .shared_weights = route_.shared_weights,
                      .scratch = route_.scratch,
                      .staging = landing_for(weights, style)});
  }
  mixes_.back().shared = read_shared_expert(weights, style.shared_hidden);
}

void MixtureOfExperts::forward(const Pass& pass) const {
  run(pass, pass.residual, pass.sum, /*accumulate=*/true);
}

void MixtureOfExperts::store(const Pass& pass, const float* x, float* out) const {
  run(pass, x, out, /*accumulate=*/false);
}

void MixtureOfExperts::run(const Pass& pass, const float* x, float* out, bool accumulate) const {
  RouteOp route = route_;
  route.x = x;
  route.tokens = pass.tokens;
  route.token_ids = pass.ids;
  pass.ops->experts().route(route);
  for (MixExpertsOp mix : mixes_) {
    mix.tokens = pass.tokens;
    mix.out = out;
    mix.accumulate = accumulate;
    pass.ops->experts().mix(mix);
    accumulate = true;
  }
}

}  // namespace trivet
