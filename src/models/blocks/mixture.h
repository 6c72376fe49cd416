#pragma once

#include <string>
#include <vector>

#include "models/layer.h"
#include "models/loading/settings.h"
#include "models/loading/weight_reader.h"
#include "ops/experts.h"

namespace trivet {

/// Feed-forward networks of which a router chooses a few for each token, and perhaps one that all tokens
/// take.
class MixtureOfExperts final : public FeedForward {
 public:
  /// How the router's logits become scores. The values are GGUF's numbers for `expert_gating_func`.
  enum class Gating : uint8_t { Softmax = 1, Sigmoid = 2, SoftmaxOfChosen = 3, SqrtSoftplus = 4 };

  struct Style {
    int experts = 0;
    int chosen = 0;
    int hidden = 0;
    int shared_hidden = 0;            ///< 0 if there is no shared expert
    bool gates_shared = false;        ///< by the sigmoid of `ffn_gate_inp_shexp`
    Gating gating = Gating::Softmax;  ///< unless the file names another
    std::string norm = "ffn_norm";    ///< the tensor of the norm before it, or empty
    Routing routing;
    Activation activation;
    bool has_biases = false;       ///< the router and the routed experts' three matrices
    bool has_choice_bias = false;  ///< `exp_probs_b`
    bool has_table = false;        ///< `ffn_gate_tid2eid` names each token's experts
  };

  /// For each layer: `style`, with `experts`, `chosen`, `hidden` and `routing` from the settings.
  static std::vector<Style> read_styles(Settings& settings, Hyperparameters& model, Style style,
                                        std::string_view hidden_key = "expert_feed_forward_length");

  MixtureOfExperts(const WeightReader& weights, const Style& style);

  void forward(const Pass& pass) const override;
  /// out = f(x), for rows of the model's width. `out` may be `x`.
  void store(const Pass& pass, const float* x, float* out) const;

 private:
  void run(const Pass& pass, const float* x, float* out, bool accumulate) const;

  // All but a pass's own arguments.
  RouteOp route_;
  std::vector<MixExpertsOp> mixes_;
};

}  // namespace trivet
