#include <cmath>
#include <numeric>
#include <vector>

#include "ops/reference/functions.h"
#include "ops/reference/recurrent.h"
#include "ops/reference/rounding.h"
#include "ops/reference/sequence_view.h"
#include "ops/value_types.h"

namespace trivet::reference {
namespace {

double inner(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Replaces value i by finish(i, the value divided by the root mean square of all).
template <class Finish>
void divide_by_rms(std::span<Estimate> head, double epsilon, const Finish& finish) {
  double squares = 0;
  double squares_variance = 0;
  for (const Estimate& x : head) {
    squares += x.value * x.value;
    squares_variance += 4 * x.value * x.value * x.variance;
  }
  const auto size = static_cast<double>(head.size());
  const double mean = squares / size + epsilon;
  const double factor_variance = squares_variance / std::pow(2 * size * mean, 2);  // relative
  for (int i = 0; i < std::ssize(head); ++i) {
    const Estimate x = head[i].times(1 / std::sqrt(mean));
    head[i] = finish(i, Estimate{x.value, x.variance + x.value * x.value * factor_variance});
  }
}

/// `gate` is the offset of the head's first gate.
void apply_gated_norm(const GatedNorm& norm, TensorType type, int64_t gate, std::span<Estimate> head) {
  divide_by_rms(head, norm.epsilon, [&](int i, const Estimate& x) {
    const double z = value_at(norm.gate.data, type, gate + i);
    const Estimate y = x.times(value_at(norm.weight.data, norm.weight.type, i) * silu(z));
    return stored_as(type, {y.value, y.variance + f32_variance(y.value * (2 + std::abs(z)))});
  });
}

/// One token's inputs for one head.
struct DeltaToken {
  std::vector<double> q;
  std::vector<double> k;
  double gamma = 0;
  double beta = 0;
  bool corrects = true;  ///< whether what the state recalls for the key is taken off the value
};

/// A row of the state, with a model of its errors. The error of the row's dot product with a vector is the
/// operands' precision times both their norms. For the row's norm, the model takes that of everything ever
/// added to it, so that cancellation hides no error. Errors decay with the state.
struct DeltaRow {
  std::vector<double> values;
  double energy = 0;  ///< the square of that norm
  double drift = 0;   ///< the variance that f32 arithmetic has left, summed over the row

  /// `precision` is the relative variance of the chunked form's operands.
  double variance(double precision) const { return drift + precision * energy; }

  double advance(const DeltaToken& token, double v) {
    for (double& value : values) value *= token.gamma;
    const double delta = token.beta * (token.corrects ? v - inner(values, token.k) : v);
    for (size_t i = 0; i < values.size(); ++i) values[i] += delta * token.k[i];

    const double before = energy;
    const double fade = token.gamma * token.gamma;
    energy = fade * energy + (delta * delta + std::pow(token.beta * v, 2)) * inner(token.k, token.k);
    drift = fade * drift + f32_variance(2 * std::sqrt(before + energy));
    return inner(values, token.q);
  }
};

/// One value head of one sequence.
struct DeltaHead {
  const DeltaRuleOp& op;
  SequenceView sequence;
  int head;

  int64_t state_at(int value, int key) const {
    const DeltaState& state = op.state;
    return sequence.slot() * state.slot_stride + head * state.head_stride + value * state.value_stride +
           key * state.key_stride;
  }

  std::vector<double> read_key_head(const TokenRows<const void>& rows, int token, double scale) const {
    const int key_head = op.head_order == DeltaRuleOp::HeadOrder::Tiled
                             ? head % op.shape.key_heads
                             : head * op.shape.key_heads / op.shape.value_heads;
    std::vector<double> x(op.shape.key_size);
    for (int i = 0; i < op.shape.key_size; ++i)
      x[i] = value_at(rows.data, op.type, sequence.at(rows, token, key_head) + i);
    if (op.normalize) scale /= std::sqrt(inner(x, x) + 1e-6);
    for (double& value : x) value *= scale;
    return x;
  }

  DeltaToken read_token(int token) const {
    const DeltaGates& gates = op.gates;
    double decay = value_at(gates.decay.data, gates.decay_type, sequence.at(gates.decay, token, head));
    double beta =
        value_at(gates.strength.data, gates.strength_type, sequence.at(gates.strength, token, head));
    if (gates.rates.data != nullptr) {
      const double rate = value_at(gates.rates.data, gates.rates.type, head);
      const double x = decay + value_at(gates.bias.data, gates.bias.type, head);
      decay = (gates.rates_are_logs ? -std::exp(rate) : rate) * softplus(x);
      beta = op.update == StateUpdate::Delta
                 ? sigmoid(beta)
                 : softplus(beta + value_at(gates.bias.data, gates.bias.type, head));
    }
    return {read_key_head(op.q, token, op.scale), read_key_head(op.k, token, 1), std::exp(decay), beta,
            op.update == StateUpdate::Delta};
  }

  std::vector<DeltaRow> initial_rows() const {
    std::vector<DeltaRow> rows(op.shape.value_size, {std::vector<double>(op.shape.key_size)});
    if (op.state.initial == nullptr || !sequence.resumes()) return rows;
    for (int value = 0; value < op.shape.value_size; ++value) {
      DeltaRow& row = rows[value];
      for (int key = 0; key < op.shape.key_size; ++key)
        row.values[key] = value_at(op.state.initial, op.state.type, state_at(value, key));
      row.energy = inner(row.values, row.values);
    }
    return rows;
  }

  std::span<Estimate> output(std::span<Estimate> out, int token) const {
    return out.subspan(sequence.at(op.out, token, head), op.shape.value_size);
  }

  void run(std::span<Estimate> out, std::span<Estimate> final_state) const {
    const double precision = op.scratch != nullptr ? 0x1p-20 / 12 : 0;
    std::vector<DeltaRow> rows = initial_rows();
    for (int token = 0; token < sequence.tokens(); ++token) {
      const DeltaToken given = read_token(token);
      const std::span<Estimate> results = output(out, token);
      for (int i = 0; i < op.shape.value_size; ++i) {
        const double result =
            rows[i].advance(given, value_at(op.v.data, op.type, sequence.at(op.v, token, head) + i));
        results[i] = stored_as(op.type, {result, rows[i].variance(precision) * inner(given.q, given.q)});
      }
      if (op.norm.gate.data != nullptr)
        apply_gated_norm(op.norm, op.type, sequence.at(op.norm.gate, token, head), results);
    }
    if (op.state.final == nullptr) return;
    for (int value = 0; value < op.shape.value_size; ++value) {
      const DeltaRow& row = rows[value];
      for (int key = 0; key < op.shape.key_size; ++key)
        final_state[state_at(value, key)] =
            stored_as(op.state.type, {row.values[key], row.variance(precision)});
    }
  }
};

}  // namespace

void delta_rule(const DeltaRuleOp& op, std::span<Estimate> out, std::span<Estimate> final_state) {
  for (int i = 0; i < op.runs.sequences; ++i) {
    const SequenceView sequence{op.runs, i};
    for (int index = 0; index < op.shape.value_heads && sequence.tokens() > 0; ++index) {
      const DeltaHead head{op, sequence, index};
      if (sequence.is_padding(op.state.initial != nullptr || op.state.final != nullptr)) {
        for (int token = 0; token < sequence.tokens(); ++token)
          std::ranges::fill(head.output(out, token), Estimate{});
      } else {
        head.run(out, final_state);
      }
    }
  }
}

std::vector<Estimate> mamba_norm(const MambaNormOp& op) {
  std::vector<Estimate> out(static_cast<size_t>(op.tokens) * op.channels());
  for (size_t i = 0; i < out.size(); ++i) {
    const size_t channel = i % op.channels();
    const double skipped =
        double{op.skips[channel / op.head_size]} * op.x[i / op.channels() * op.x_stride + channel];
    const double magnitude = (std::abs(op.y[i]) + std::abs(skipped)) * (2 + std::abs(op.gate[i]));
    out[i] = Estimate{op.y[i] + skipped, f32_variance(magnitude)}.times(silu(op.gate[i]));
  }
  for (size_t first = 0; first < out.size(); first += op.group_size) {
    const float* weight = op.weight + first % op.channels();
    divide_by_rms(std::span(out).subspan(first, op.group_size), op.epsilon, [&](int i, const Estimate& x) {
      const Estimate y = x.times(weight[i]);
      return Estimate{y.value, y.variance + f32_variance(2 * y.value)};
    });
  }
  return out;
}

}  // namespace trivet::reference
