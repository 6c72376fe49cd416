#include "ops/reference/functions.h"

#include <algorithm>
#include <cmath>

namespace trivet::reference {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double silu(double x) { return x * sigmoid(x); }

double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

Row softmax(Row scores) {
  const double largest = std::ranges::max(scores, {}, &Estimate::value).value;
  double total = 0;
  for (const Estimate& score : scores) total += std::exp(score.value - largest);
  for (Estimate& score : scores) {
    const double weight = std::exp(score.value - largest) / total;
    score = {weight, weight * weight * score.variance};
  }
  return scores;
}

void rotate(std::span<Estimate> values, const Rope& rope, int position) {
  const int pairs = rope.dimensions / 2;
  const bool is_adjacent = rope.pairing == Rope::Pairing::Adjacent;
  for (int i = 0; i < pairs; ++i) {
    const double angle = static_cast<float>(position) * rope.frequencies[i];
    const double cosine = rope.magnitude * std::cos(angle);
    const double sine = rope.magnitude * std::sin(angle);
    Estimate& first = values[is_adjacent ? 2 * i : i];
    Estimate& second = values[is_adjacent ? 2 * i + 1 : i + pairs];
    const Estimate x = first;
    const Estimate y = second;
    first = x.times(cosine).plus(y.times(-sine));
    second = y.times(cosine).plus(x.times(sine));
  }
}

Estimate activate(const Estimate& gate, const Estimate& up, const ExpertActivation& activation) {
  constexpr double kSteepestSlope = 1.1;
  const double limit = activation.limit;
  const double g = std::min(gate.value, limit);
  const double gated = g * sigmoid(activation.sharpness * g);
  const double gated_variance = kSteepestSlope * kSteepestSlope * gate.variance;
  const double u = std::clamp(up.value, -limit, limit) + activation.up_offset;
  return {gated * u, gated * gated * up.variance + (u * u + up.variance) * gated_variance};
}

}  // namespace trivet::reference
