#pragma once

#include <span>
#include <vector>

#include "ops/experts.h"
#include "ops/reference/rows.h"

namespace trivet::reference {

/// The reference for one token of a RouteOp. Rounding may swap experts that rank nearly equally, so `weights`
/// takes whichever experts the device chose.
class TokenRoute {
 public:
  TokenRoute(const RouteOp& op, int token);

  const Row& normalized() const { return normalized_; }
  const std::vector<int>& experts() const { return experts_; }
  /// Whether rounding may put `expert` in this place of the choice.
  bool allows(int place, int expert) const;
  Row weights(std::span<const int> experts) const;
  Estimate shared_weight() const;

 private:
  Estimate logit(const float* row, double scale, double bias) const;

  RouteOp op_;
  Row normalized_;
  Row router_input_;
  Row scores_;
  Row rank_keys_;
  std::vector<int> experts_;
};

/// [tokens][width]
std::vector<Estimate> mix_experts(const MixExpertsOp& op);

}  // namespace trivet::reference
