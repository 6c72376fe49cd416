#include "ops/reference/functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/reference/rounding.h"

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

Estimate activate(const Activation& activation, const Estimate& x) {
  const double g = std::min(x.value, double{activation.limit});
  // The input's error grows by the function's steepest slope at most. `magnitude` is the size of the terms
  // that f32 arithmetic rounds.
  const auto result = [&](double value, double slope, double magnitude) {
    return Estimate{value, slope * slope * x.variance + f32_variance(magnitude)};
  };
  using enum Activation::Function;
  switch (activation.function) {
    case Silu:
      return result(g * sigmoid(activation.sharpness * g), 1.1, 2 * g);
    case GeluTanh:
      return result(g / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (g + 0.044715 * g * g * g))),
                    1.13, 2 * g);
    case Gelu:
      return result(g / 2 * std::erfc(-g / std::numbers::sqrt2), 1.13, 2 * g);
    case Sigmoid:
      return result(sigmoid(g), 0.25, 1);
    case Tanh:
      return result(std::tanh(g), 1, 4 * std::tanh(g));
    case SquaredRelu: {
      const double square = g < 0 ? 0 : g * g;
      return result(square, 2 * std::sqrt(square + x.variance), square);
    }
    case Identity:
      break;
  }
  return {g, x.variance};
}

Estimate activate(const Activation& activation, const Estimate& gate, const Estimate& up) {
  const Estimate gated = activate(activation, gate);
  const double limit = activation.limit;
  const double u = std::clamp(up.value, -limit, limit) + activation.up_offset;
  return {gated.value * u, gated.value * gated.value * up.variance + (u * u + up.variance) * gated.variance +
                               f32_variance(gated.value * u)};
}

}  // namespace trivet::reference
