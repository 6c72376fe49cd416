#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "models/block.h"
#include "models/settings/model_source.h"
#include "models/weights/weight_reader.h"
#include "ops/experts.h"

namespace trivet {

/// Feed-forward networks of which a router chooses a few for each token, and perhaps one that all tokens
/// take.
class MixtureOfExperts {
 public:
  static constexpr bool kMixesTokens = false;

  /// How the router's logits become scores. The values are GGUF's numbers for `expert_gating_func`.
  enum class Gating : uint8_t { Softmax = 1, Sigmoid = 2, SoftmaxOfChosen = 3, SqrtSoftplus = 4 };

  /// Tensors that an Architecture::prepare may provide. The second multiplies each expert's result.
  static constexpr std::string_view kRouterNorm = "ffn_gate_inp_norm.weight";
  static constexpr std::string_view kExpertScales = "ffn_expert_scales.weight";

  struct Spec {
    int experts = 0;
    int chosen = 0;
    int inner_width = 0;
    int shared_width = 0;                 ///< 0 if there is no shared expert
    bool has_shared_expert_gate = false;  ///< by the sigmoid of `ffn_gate_inp_shexp`
    Gating gating = Gating::Softmax;      ///< unless the file names another
    std::string_view norm = "ffn_norm";   ///< the tensor of the norm before it, or empty
    Routing routing;
    Activation activation;
    bool has_biases = false;        ///< the router and the routed experts' three matrices
    bool has_choice_bias = false;   ///< `exp_probs_b`
    bool has_hash_routing = false;  ///< `ffn_gate_tid2eid` names each token's experts
    bool is_gated = true;           ///< if false, all experts are down(activation(up x))
    /// The router has a weight of its own for the norm, kRouterNorm, and its logits are multiplied by this.
    std::optional<float> router_norm_scale;
    /// If not 0, the routed experts have this width, at most the model's, and lie between `ffn_latent_down`
    /// and `ffn_latent_up`. The router and the shared expert keep the model's width.
    int latent_width = 0;

    int routed_width(const WeightReader& weights) const {
      return latent_width != 0 ? latent_width : weights.hyperparameters().width;
    }
  };

  /// For each layer: `spec`, with `experts`, `chosen`, `inner_width` and `routing` from the settings.
  static std::vector<Spec> read_specs(const ModelSource& source, Spec spec,
                                      std::string_view width_key = "expert_feed_forward_length");

  MixtureOfExperts(const WeightReader& weights, const Spec& spec);

  /// `out` may be Pass::hidden.
  void forward(const Pass& pass, Destination out) const;
  bool needs_host() const { return offloaded_.has_value(); }

 private:
  struct LatentSpace {
    Linear down;
    Linear up;
    float* input;
    float* result;
    MixExpertsOp shared;
  };

  /// Routes the tokens, and runs `mixes_`.
  void route_and_mix(const Pass& pass, Destination out) const;

  // Complete but for the step's tokens and the destination.
  RouteOp route_;
  std::vector<MixExpertsOp> mixes_;
  /// From ModelMemory::offload. With it there is one mix, which has no routed bank.
  std::optional<int> offloaded_;
  std::optional<LatentSpace> latent_;
};

}  // namespace trivet
