// The gated delta rule, token by token. A thread takes a band of a head's rows through a whole sequence.
#include <cmath>

#include "backends/cpu/kernels/recurrent/kernels.h"
#include "backends/cpu/kernels/recurrent/values.h"
#include "backends/cpu/kernels/scalars.h"

namespace trivet::cpu {
namespace {

/// The band stays in the L1 cache. It is kept transposed, with its rows side by side in vectors, so
/// that products with it need no sums across lanes.
class DeltaBand {
 public:
  static constexpr int kVectors = kLanes > 8 ? 2 : 4;
  static constexpr int kRows = kVectors * kLanes;

  DeltaBand(const DeltaRuleOp& op, const Run& run, int head, int first_row)
      : op_(op),
        run_(run),
        head_(head),
        first_row_(first_row),
        rows_(std::min(kRows, op.shape.value_size - first_row)) {}

  void clear_outputs() const {
    for (int token = 0; token < run_.tokens; ++token)
      value_line(op_.out, token).write_all(op_.out.data, Column{}.data());
  }

  void load_state() {
    std::fill_n(state_.begin(), round_up(op_.shape.key_size, kLanes), Column{});
    if (!run_.resumes || op_.state.initial == nullptr) return;
    for_each_block([&](int row, int key) {
      Block block{};
      for (int i = 0; i < std::min(kLanes, rows_ - row); ++i)
        block[i] = state_line(row + i).read(op_.state.initial, key);
      transpose(block);
      for (int i = 0; i < kLanes; ++i) state_[key + i][row / kLanes] = block[i];
    });
  }

  void store_state() const {
    if (op_.state.final == nullptr) return;
    for_each_block([&](int row, int key) {
      Block block;
      for (int i = 0; i < kLanes; ++i) block[i] = state_[key + i][row / kLanes];
      transpose(block);
      for (int i = 0; i < std::min(kLanes, rows_ - row); ++i)
        state_line(row + i).write(op_.state.final, key, block[i]);
    });
  }

  void advance(int token) {
    const Head q = read_head(op_.q, token, op_.scale);
    const Head k = read_head(op_.k, token, 1);
    const auto [gamma, beta] = gates(token);

    const int recalled_keys = op_.update == StateUpdate::Delta ? op_.shape.key_size : 0;
    Column delta{};
    for (int key = 0; key < recalled_keys; ++key) {
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i) delta[i] = multiply_add(state_[key][i], splat(k[key]), delta[i]);
    }
    Column v{};
    value_line(op_.v, token).read_all(op_.v.data, v.data());
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) delta[i] = beta * (v[i] - gamma * delta[i]);

    Column out{};
    for (int key = 0; key < op_.shape.key_size; ++key) {
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i) {
        state_[key][i] = multiply_add(delta[i], splat(k[key]), gamma * state_[key][i]);
        out[i] = multiply_add(state_[key][i], splat(q[key]), out[i]);
      }
    }
    // A copy, so that the sums above stay in registers.
    value_line(op_.out, token).write_all(op_.out.data, Column(out).data());
  }

 private:
  using Column = std::array<Floats, kVectors>;
  using Block = std::array<Floats, kLanes>;
  using Head = std::array<float, DeltaShape::kMaxHeadSize>;

  /// Transposes in registers, by exchanging the off-diagonal quarters of ever smaller squares.
  template <int kDistance = kLanes / 2>
  static void transpose(Block& block) {
    const auto exchange = []<int... kLane>(Floats & a, Floats & b, std::integer_sequence<int, kLane...>) {
      const Floats low =
          __builtin_shufflevector(a, b, ((kLane & kDistance) != 0 ? kLanes + kLane - kDistance : kLane)...);
      b = __builtin_shufflevector(a, b, ((kLane & kDistance) != 0 ? kLanes + kLane : kLane + kDistance)...);
      a = low;
    };
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) {
      if ((i & kDistance) == 0)
        exchange(block[i], block[i | kDistance], std::make_integer_sequence<int, kLanes>());
    }
    if constexpr (kDistance > 1) transpose<kDistance / 2>(block);
  }

  template <class Work>
  void for_each_block(const Work& work) const {
    for (int row = 0; row < rows_; row += kLanes) {
      for (int key = 0; key < op_.shape.key_size; key += kLanes) work(row, key);
    }
  }

  StridedValues state_line(int row) const {
    return {op_.state.type, run_.offset(op_.state, head_, first_row_ + row, 0), op_.shape.key_size,
            op_.state.key_stride};
  }

  template <class Void>
  StridedValues value_line(const TokenRows<Void>& rows, int token) const {
    return {op_.type, run_.offset(rows, token, head_) + first_row_, rows_};
  }

  Head read_head(const TokenRows<const void>& rows, int token, float scale) const {
    const StridedValues line{op_.type, run_.offset(rows, token, key_head_of(op_, head_)), op_.shape.key_size};
    std::array<Floats, DeltaShape::kMaxHeadSize / kLanes> vectors;
    line.read_all(rows.data, vectors.data());
    if (op_.normalize) {
      Floats squares{};
      for (int i = 0; i < line.vectors(); ++i) squares = multiply_add(vectors[i], vectors[i], squares);
      scale /= std::sqrt(sum_of_lanes(squares) + kDeltaNormEpsilon);
    }
    Head head;
    for (int i = 0; i < line.count; i += kLanes) store(vectors[i / kLanes] * scale, &head[i]);
    return head;
  }

  /// Gives gamma and beta.
  std::pair<float, float> gates(int token) const {
    const DeltaGates& gates = op_.gates;
    float decay = value_at(gates.decay.data, gates.decay_type, run_.offset(gates.decay, token, head_));
    float beta =
        value_at(gates.strength.data, gates.strength_type, run_.offset(gates.strength, token, head_));
    if (gates.rates.data != nullptr) {
      const float rate = value_at(gates.rates.data, gates.rates.type, head_);
      const float bias = value_at(gates.bias.data, gates.bias.type, head_);
      decay = (gates.rates_are_logs ? -std::exp(rate) : rate) * softplus(decay + bias);
      beta = op_.update == StateUpdate::Delta ? sigmoid(beta) : softplus(beta + bias);
    }
    // Products with a smaller gamma would be subnormal, which is slow.
    return {decay < -60 ? 0 : std::exp(decay), beta};
  }

  const DeltaRuleOp& op_;
  Run run_;
  int head_;
  int first_row_;
  int rows_;
  std::array<Column, DeltaShape::kMaxHeadSize> state_;
};

}  // namespace

void delta_rule(ThreadPool& pool, const DeltaRuleOp& op) {
  const int bands = ceil_div(op.shape.value_size, DeltaBand::kRows);
  const int heads = op.shape.value_heads;
  pool.parallel_for(op.runs.sequences * heads * bands, [&](int item) {
    const Run run = run_of(op, item / bands / heads);
    if (run.tokens == 0) return;
    DeltaBand band(op, run, item / bands % heads, item % bands * DeltaBand::kRows);
    if (run.padding) return band.clear_outputs();
    band.load_state();
    for (int token = 0; token < run.tokens; ++token) band.advance(token);
    band.store_state();
  });
}

}  // namespace trivet::cpu
