// Mixture of experts: a router chooses a few feed-forward networks for each token, and their results are
// added up. The choices stay on the device, unless the experts are offloaded to the host.
#pragma once

#include <algorithm>
#include <span>

#include "base/arithmetic.h"
#include "ops/layout.h"
#include "ops/ops.h"

namespace trivet {

inline constexpr int kMaxExperts = 512;
inline constexpr int kMaxChosenExperts = 24;

struct ExpertChoice {
  int32_t expert;
  float weight;
};

/// How a router's logits become the weights of the chosen experts.
struct Routing {
  enum class Score : uint8_t {
    Softmax,       ///< over all experts; if normalized, that equals a softmax over the chosen ones
    SqrtSoftplus,  ///< sqrt(ln(1 + e^logit))
    Sigmoid,
  };

  /// Added to the normalizing sum, which could otherwise be 0.
  static constexpr float kLeastSum = 1e-20F;

  Score score = Score::Softmax;
  bool normalizes = true;  ///< divides the chosen scores by their sum
  float scale = 1;         ///< multiplies them after that
};

/// Scores logits = logit_scale * router * norm(x) + bias, all in f32, and chooses the experts with the
/// highest scores: the best first, and the lower id first among equals. Whatever the input, every id that it
/// gives is an expert's.
struct RouteOp {
  const float* x = nullptr;  ///< [tokens][width]
  int tokens = 0;
  int width = 0;
  RmsNorm norm;
  int experts = 0;
  int chosen = 0;
  const float* router = nullptr;  ///< [experts][width]
  const float* bias = nullptr;    ///< [experts], or null
  /// [width], or null. For the logits and the shared expert's gate, it replaces the weight of the norm, which
  /// must have one.
  const float* router_norm_weight = nullptr;
  float logit_scale = 1;
  Routing routing;
  /// [experts], or null. It multiplies a chosen expert's weight, after all that `routing` does.
  const float* expert_scales = nullptr;
  /// [experts], or null. It is added to the scores for the choice, but not for the weights.
  const float* choice_bias = nullptr;
  /// [vocabulary][chosen], or null. A token's row names its experts, and the scores only weigh them. An entry
  /// that names no expert gives a weight of NaN.
  const float* table = nullptr;
  int vocabulary = 0;
  const int32_t* token_ids = nullptr;  ///< [tokens], for the table
  /// [width], or null. With it, shared_weights[t] = sigmoid(shared_gate . norm(x)).
  const float* shared_gate = nullptr;
  float* normalized = nullptr;      ///< [tokens][width]: norm(x), which the experts take
  ExpertChoice* choices = nullptr;  ///< [tokens][chosen]
  float* shared_weights = nullptr;  ///< [tokens]
  std::byte* scratch = nullptr;
};

/// One matrix of each of several experts.
struct ExpertMatrices {
  /// The first expert's matrix. Each next one starts `row_step()` rows later, on a multiple of
  /// Layout::kRowGroup.
  Matrix first;
  const float* bias = nullptr;  ///< [experts][first.rows], or null

  constexpr int row_step() const { return round_up(first.rows, Layout::kRowGroup); }
};

/// Consecutive experts, each of which is down(activation(gate x, up x)). The formats may differ. If `up` has
/// no rows, the activation acts alone: down(activation(gate x)).
struct ExpertBank {
  int first = 0;
  int count = 0;
  ExpertMatrices gate;
  ExpertMatrices up;
  ExpertMatrices down;

  constexpr int hidden() const { return gate.first.rows; }
  constexpr bool is_gated() const { return up.first.rows > 0; }
  constexpr bool holds(int expert) const { return expert >= first && expert < first + count; }
};

/// out = the weighted sum of the chosen experts and the shared one. Choices outside `routed` are ignored, so
/// that experts may be held in several banks or on several devices. Rounds as ProjectOp does.
struct MixExpertsOp {
  const float* x = nullptr;  ///< [tokens][width]
  int tokens = 0;
  int width = 0;
  int experts = 0;  ///< in all banks
  int chosen = 0;
  const ExpertChoice* choices = nullptr;  ///< [tokens][chosen]
  Activation activation;
  ExpertBank routed;                      ///< may be empty
  ExpertBank shared;                      ///< empty, or one expert that every token takes
  const float* shared_weights = nullptr;  ///< [tokens], or null for 1
  float* out = nullptr;                   ///< [tokens][width]; does not overlap `x`
  bool accumulate = false;
  std::byte* scratch = nullptr;
  /// For routed experts in host memory: a staging buffer on the device, into which a backend may copy the
  /// experts that a prompt needs, as many at a time as fit.
  std::span<std::byte> staging;
};

/// The largest sizes that the two ops will be given.
struct ExpertLimits {
  int tokens = 0;
  int width = 0;
  int hidden = 0;  ///< of routed and shared experts
  int experts = 0;
  int chosen = 0;
};

/// The size of either op's scratch, which holds nothing from one op to the next.
constexpr size_t expert_scratch_bytes(const ExpertLimits& limits) {
  // A row for each choice and for the shared expert. Sorting pads each expert's rows, and the last tile.
  const size_t rows = size_t{1} * limits.tokens * (limits.chosen + 1) +
                      8 * std::min(limits.experts, limits.tokens * limits.chosen) + 512;
  const size_t row_bytes = 4 * limits.hidden + 6 * round_up(std::max(limits.width, limits.hidden), 256) + 64;
  return rows * row_bytes + sizeof(float) * limits.tokens * (limits.experts + 1);
}

class ExpertOps {
 public:
  virtual ~ExpertOps() = default;

  virtual void route(const RouteOp& op) = 0;
  virtual void mix(const MixExpertsOp& op) = 0;
};

}  // namespace trivet
