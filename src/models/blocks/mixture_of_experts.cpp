#include "models/blocks/mixture_of_experts.h"

#include <algorithm>
#include <climits>

#include "models/blocks/expert_banks.h"

namespace trivet {
namespace {

using Spec = MixtureOfExperts::Spec;

/// The device memory into which a prompt copies host experts, a few at a time.
std::span<std::byte> staging_buffer(const WeightReader& weights, const Spec& spec) {
  if (weights.memory().expert_home(weights.layer()) != ExpertHome::ReadInPlace) return {};
  const size_t own = weights.shard().of(spec.experts).count;
  const size_t bytes = expert_staging_bytes(own, spec.inner_width, spec.routed_width(weights));
  if (bytes == 0) return {};
  return {weights.memory().scratch("expert staging", bytes), bytes};
}

ExpertLimits limits_of(const WeightReader& weights, const Spec& spec) {
  return {weights.memory().limits().tokens, weights.hyperparameters().width,
          std::max(spec.inner_width, spec.shared_width), spec.experts, spec.chosen};
}

/// Leaves out where the choices and the normalized input go.
RouteOp read_router(const WeightReader& weights, const Spec& spec) {
  ModelMemory& memory = weights.memory();
  const auto floats_if = [&](bool is_wanted, std::string_view name, const std::vector<int64_t>& shape) {
    return is_wanted ? memory.floats({&weights.tensor(name, shape)}) : nullptr;
  };
  const int width = weights.hyperparameters().width;
  const int vocabulary = weights.hyperparameters().vocabulary;
  return {
      .width = width,
      .norm = spec.norm.empty() ? RmsNorm{} : weights.norm(spec.norm, width),
      .experts = spec.experts,
      .chosen = spec.chosen,
      .router = floats_if(true, "ffn_gate_inp.weight", {width, spec.experts}),
      .bias = floats_if(spec.has_biases, "ffn_gate_inp.bias", {spec.experts}),
      .router_norm_weight =
          floats_if(spec.router_norm_scale.has_value(), MixtureOfExperts::kRouterNorm, {width}),
      .logit_scale = spec.router_norm_scale.value_or(1),
      .routing = spec.routing,
      .expert_scales = weights.floats_if_there(MixtureOfExperts::kExpertScales, spec.experts),
      .choice_bias = floats_if(spec.has_choice_bias, "exp_probs_b.bias", {spec.experts}),
      .table = floats_if(spec.has_hash_routing, "ffn_gate_tid2eid.weight", {spec.chosen, vocabulary}),
      .vocabulary = vocabulary,
      .shared_gate = floats_if(spec.has_shared_expert_gate, "ffn_gate_inp_shexp.weight", {width}),
      .shared_weights =
          spec.has_shared_expert_gate ? memory.activations("shared expert weights", 1) : nullptr,
      .scratch = memory.scratch("experts", expert_scratch_bytes(limits_of(weights, spec))),
  };
}

Routing::Score score_of(MixtureOfExperts::Gating gating) {
  if (gating == MixtureOfExperts::Gating::Sigmoid) return Routing::Score::Sigmoid;
  return gating == MixtureOfExperts::Gating::SqrtSoftplus ? Routing::Score::SqrtSoftplus
                                                          : Routing::Score::Softmax;
}

Routing read_routing(Settings& settings, MixtureOfExperts::Gating usual) {
  using enum MixtureOfExperts::Gating;
  constexpr std::string_view kGatingKey = "expert_gating_func";
  const int stated = settings.integer(kGatingKey, 0, static_cast<int>(SqrtSoftplus), 0);
  const auto gating = stated == 0 ? usual : static_cast<MixtureOfExperts::Gating>(stated);

  const int groups = settings.integer("expert_group_count", 0, INT_MAX, 0);
  if (settings.integer("expert_group_used_count", 0, INT_MAX, groups) < groups && groups > 1)
    settings.refuse("expert_group_used_count",
                    "limits a token to some groups of experts, which is not supported");

  // A softmax over the chosen experts sums to 1, whatever the flag says.
  return {.score = score_of(gating),
          .normalizes = settings.flag("expert_weights_norm", true) || gating == SoftmaxOfChosen,
          .scale = settings.positive("expert_weights_scale", 1)};
}

}  // namespace

std::vector<Spec> MixtureOfExperts::read_specs(const ModelSource& source, Spec spec,
                                               std::string_view width_key) {
  Settings& settings = source.settings;
  const int layers = source.sizes.layers;
  spec.experts = settings.integer("expert_count", 1, kMaxExperts);
  spec.routing = read_routing(settings, spec.gating);
  const std::vector<int> chosen =
      settings.integers_by_layer("expert_used_count", layers, 1, std::min(spec.experts, kMaxChosenExperts));
  const std::vector<int> inner_width = source.widths(width_key);

  std::vector<Spec> specs(layers, spec);
  for (int layer = 0; layer < layers; ++layer) {
    specs[layer].chosen = chosen[layer];
    specs[layer].inner_width = inner_width[layer];
  }
  return specs;
}

MixtureOfExperts::MixtureOfExperts(const WeightReader& weights, const Spec& spec)
    : route_(read_router(weights, spec)) {
  ModelMemory& memory = weights.memory();
  std::vector<ExpertBank> banks = read_routed_experts(weights, spec);
  if (memory.expert_home(weights.layer()) == ExpertHome::Offloaded) {
    ExpertLimits limits = limits_of(weights, spec);
    limits.width = spec.routed_width(weights);
    offloaded_ = memory.offload({banks, limits, spec.has_biases});
    banks = {ExpertBank{}};
  } else {
    route_.choices = reinterpret_cast<ExpertChoice*>(
        memory.scratch("expert choices", sizeof(ExpertChoice) * memory.limits().tokens * spec.chosen));
  }
  if (!offloaded_ || spec.latent_width != 0)
    route_.normalized = memory.activations("expert input", route_.width);
  for (const ExpertBank& bank : banks) {
    mixes_.push_back({.x = route_.normalized,
                      .width = route_.width,
                      .experts = spec.experts,
                      .chosen = spec.chosen,
                      .choices = route_.choices,
                      .activation = spec.activation,
                      .routed = bank,
                      .shared_weights = route_.shared_weights,
                      .scratch = route_.scratch,
                      .staging = staging_buffer(weights, spec)});
  }
  if (spec.latent_width == 0) {
    mixes_.back().shared = read_shared_expert(weights, spec);
    return;
  }

  latent_ = {.down = {weights.matrix("ffn_latent_down", route_.width, spec.latent_width)},
             .up = {weights.matrix("ffn_latent_up", spec.latent_width, route_.width)},
             .input = memory.activations("latent input", spec.latent_width),
             .result = memory.activations("latent result", spec.latent_width),
             .shared = mixes_.back()};
  latent_->shared.routed = {};
  latent_->shared.shared = read_shared_expert(weights, spec);
  for (MixExpertsOp& mix : mixes_) {
    mix.x = latent_->input;
    mix.width = spec.latent_width;
  }
}

void MixtureOfExperts::forward(const Pass& pass, Destination out) const {
  if (!latent_) return route_and_mix(pass, out);
  project(*pass.ops, {pass.hidden, pass.tokens, route_.norm}, latent_->down, {latent_->input});
  route_and_mix(pass, {latent_->result});
  project(*pass.ops, {latent_->result, pass.tokens}, latent_->up, out);
  MixExpertsOp shared = latent_->shared;
  shared.tokens = pass.tokens;
  shared.out = out.rows;
  shared.accumulate = true;
  pass.ops->experts().mix(shared);
}

void MixtureOfExperts::route_and_mix(const Pass& pass, Destination out) const {
  RouteOp route = route_;
  route.x = pass.hidden;
  route.tokens = pass.tokens;
  route.token_ids = pass.ids;
  if (!offloaded_) pass.ops->experts().route(route);
  for (MixExpertsOp mix : mixes_) {
    mix.tokens = pass.tokens;
    mix.out = out.rows;
    mix.accumulate = out.accumulate;
    if (offloaded_) return pass.offload->run(*offloaded_, route, mix);
    pass.ops->experts().mix(mix);
    out.accumulate = true;
  }
}

}  // namespace trivet
