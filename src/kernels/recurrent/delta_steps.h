// The delta rule and Mamba-2, token by token: for decode, and for prompts on a device without a chunked form.
#pragma once

#include "kernels/recurrent/delta_gates.h"
#include "kernels/recurrent/delta_state.h"
#include "kernels/recurrent/prefetch.h"
#include "kernels/reduce.h"
#include "kernels/vectors.h"

namespace trivet::kernels {

/// Rows of the state do not depend on each other, so a work-group keeps kRows of them in registers. For each
/// batch of tokens, a lane group prepares one token in local memory, all lane groups go through the batch,
/// and the same lane group writes that token's output.
template <Thread T, int kKeys, StateUpdate kUpdate = StateUpdate::Delta>
struct DeltaSteps {
  static constexpr int kRows = 32;
  static constexpr int kThreads = kRows / 4 * kLaneGroupSize;
  static constexpr int kGroupsPerUnit = 640 / kKeys;
  static constexpr bool kOverlapsPrevious = true;
  static constexpr int kBatch = kThreads / kLaneGroupSize;
  /// Whether the state leaves too few registers to hold a token's query and key at once.
  static constexpr bool kIsCrowded = kKeys > 8 * T::kLoadRegisters;

  static_assert(T::kLanes % kLaneGroupSize == 0);

  using State = StateRows<T, kKeys>;
  using Keys = LaneValues<T, kKeys>;
  using Rows = LaneValues<T, kRows>;

  struct Token {
    std::array<Floats4, kKeys / 4> q;  ///< normalized and scaled
    std::array<Floats4, kKeys / 4> k;
    std::array<Floats4, kRows / 4> v;
    std::array<Floats4, kRows / 4> out;
    float gamma;
    float beta;
    float overlap;  ///< q . k
  };

  /// The sequence, head and rows of one work-group.
  struct Task {
    Run run;
    int head;
    int key_head;
    int first_row;
    int rows;
  };

  DeltaRuleOp op;
  bool early = false;  ///< whether to prefetch

  static void launch(Queue& queue, const DeltaRuleOp& rule) {
    const int groups = rule.runs.sequences * rule.shape.value_heads * ceil_div(rule.shape.value_size, kRows);
    T::launch(queue, DeltaSteps{rule, should_prefetch(queue, groups)}, {groups}, kBatch * sizeof(Token));
  }

  TRIVET_DEVICE void operator()(const T& t) const {
    const int parts = ceil_div(op.shape.value_size, kRows);
    const int sequence = t.group().x / parts / op.shape.value_heads;
    const int head = t.group().x / parts % op.shape.value_heads;
    const int first_row = t.group().x % parts * kRows;
    const int rest = op.shape.value_size - first_row;
    Task task{{}, head, key_head_of(op, head), first_row, rest < kRows ? rest : kRows};
    if (t.id() == 0 && head == 0) prefetch_run<T>(op.runs, sequence);
    if (early && t.id() == kThreads - 1) prefetch_state(sequence, task);
    t.wait_for_previous();

    task.run = run_of(op, sequence);
    if (task.run.padding) return clear_outputs(t, task);
    if (task.run.tokens > 0) run_through(t, task);
  }

  TRIVET_DEVICE void prefetch_state(int sequence, const Task& task) const {
    const DeltaState& state = op.state;
    const Run run = guess_run(op.runs, sequence);
    if (run.padding || state.initial == nullptr || state.value_stride != op.shape.key_size) return;
    prefetch_values<T>(state.initial, state.type, run.offset(state, task.head, task.first_row, 0),
                       task.rows * op.shape.key_size);
  }

  TRIVET_DEVICE void run_through(const T& t, const Task& task) const {
    const int lane_group = t.id() / kLaneGroupSize;
    State state(op, task.run, task.head, task.first_row + 4 * lane_group, t.id() % kLaneGroupSize);
    const bool resumes = task.run.resumes && op.state.initial != nullptr;
    if (resumes) state.start_loading(op.state);
#pragma unroll 1
    for (int first = 0; first < task.run.tokens; first += kBatch) {
      const int count = task.run.tokens - first < kBatch ? task.run.tokens - first : kBatch;
      if (has_token(t, count)) prepare(t, task, lane_group < count ? first + lane_group : first);
      if (first == 0 && resumes) state.finish_loading(op.state);
      t.barrier();
#pragma unroll 1
      for (int i = 0; i < count; ++i) advance(t, element<Token>(t.local(), i), state);
      t.barrier();
      if (lane_group < count) write_output(t, task, first + lane_group);
    }
    if (op.state.final != nullptr) state.store(op.state);
  }

  /// Whether any lane group of this sub-group has a token. If so, all of them take part, since shuffles need
  /// the whole sub-group.
  static TRIVET_DEVICE bool has_token(const T& t, int count) {
    return t.id() / T::kLanes * (T::kLanes / kLaneGroupSize) < count;
  }

  TRIVET_DEVICE void clear_outputs(const T& t, const Task& task) const {
    if (t.id() >= task.rows) return;
#pragma unroll 1
    for (int token = 0; token < task.run.tokens; ++token)
      store_bits(op.out.data, op.type, task.run.offset(op.out, token, task.head) + task.first_row + t.id(),
                 0);
  }

  TRIVET_DEVICE void prepare(const T& t, const Task& task, int token) const {
    const Run& run = task.run;
    const int keys = op.shape.key_size;
    const int64_t q_at = run.offset(op.q, token, task.key_head);
    const int64_t k_at = run.offset(op.k, token, task.key_head);
    const auto q = kIsCrowded ? Keys{} : Keys::load(t, op.q.data, op.type, q_at, keys);
    const auto k = kIsCrowded ? Keys{} : Keys::load(t, op.k.data, op.type, k_at, keys);
    const auto v =
        Rows::load(t, op.v.data, op.type, run.offset(op.v, token, task.head) + task.first_row, task.rows);
    const auto gates = GateInputs<T>::load(op.gates, run, token, task.head);

    Token& prepared = element<Token>(t.local(), t.id() / kLaneGroupSize);
    const float overlap = kIsCrowded ? prepare_keys_in_parts(t, q_at, k_at, prepared)
                                     : prepare_keys(t, q.widened(op.type), k.widened(op.type), prepared);
    const auto values = v.widened(op.type);
#pragma unroll
    for (int i = 0; i < Rows::kCount; ++i) share_of(t, prepared.v, i) = values[i];
    if (t.id() % kLaneGroupSize == 0) {
      prepared.gamma = T::exp2(gates.log2_gamma(op.gates));
      prepared.beta = gates.template beta<kUpdate>(op.gates);
      prepared.overlap = overlap;
    }
  }

  /// Stores the normalized query and key, and returns q . k.
  TRIVET_DEVICE float prepare_keys(const T& t, const typename Keys::Values& q, const typename Keys::Values& k,
                                   Token& prepared) const {
    const float qq = sum_lanes<kLaneGroupSize>(t, sum_of_squares<T>(q));
    const float kk = sum_lanes<kLaneGroupSize>(t, sum_of_squares<T>(k));
    const float qk = sum_lanes<kLaneGroupSize>(t, add_dot<T>(0, q, k));
    const float q_factor = op.scale * norm_factor(qq);
    const float k_factor = norm_factor(kk);
#pragma unroll
    for (int i = 0; i < Keys::kCount; ++i) {
      share_of(t, prepared.q, i) = q[i] * q_factor;
      share_of(t, prepared.k, i) = k[i] * k_factor;
    }
    return qk * q_factor * k_factor;
  }

  /// Like `prepare_keys`, with fewer registers: the values wait in local memory until their norms are known.
  TRIVET_DEVICE float prepare_keys_in_parts(const T& t, int64_t q_at, int64_t k_at, Token& prepared) const {
    constexpr int kPart = 64;
    using Part = LaneValues<T, kPart>;
    float qq = 0;
    float kk = 0;
    float qk = 0;
#pragma unroll 1
    for (int first = 0; first < kKeys; first += kPart) {
      const int rest = op.shape.key_size - first;
      const Part q_bits = Part::load(t, op.q.data, op.type, q_at + first, rest);
      const auto k = Part::load(t, op.k.data, op.type, k_at + first, rest).widened(op.type);
      const auto q = q_bits.widened(op.type);
      qq = add_dot<T>(qq, q, q);
      kk = add_dot<T>(kk, k, k);
      qk = add_dot<T>(qk, q, k);
#pragma unroll
      for (int i = 0; i < Part::kCount; ++i) {
        share_of(t, prepared.q, first / kLaneGroupSize + i) = q[i];
        share_of(t, prepared.k, first / kLaneGroupSize + i) = k[i];
      }
    }
    const float q_factor = op.scale * norm_factor(sum_lanes<kLaneGroupSize>(t, qq));
    const float k_factor = norm_factor(sum_lanes<kLaneGroupSize>(t, kk));
#pragma unroll 4
    for (int i = 0; i < Keys::kCount; ++i) {
      share_of(t, prepared.q, i) *= q_factor;
      share_of(t, prepared.k, i) *= k_factor;
    }
    return sum_lanes<kLaneGroupSize>(t, qk) * q_factor * k_factor;
  }

  TRIVET_DEVICE float norm_factor(float squares) const {
    return op.normalize ? T::rsqrt(squares + kDeltaNormEpsilon) : 1;
  }

  template <size_t kQuads>
  static TRIVET_DEVICE float& share_of(const T& t, std::array<Floats4, kQuads>& quads, int i) {
    return reinterpret_cast<float*>(quads.data())[i * kLaneGroupSize + t.id() % kLaneGroupSize];
  }

  /// Both products use the old state, so that their shuffles overlap: out = gamma S q + delta (q . k).
  static TRIVET_DEVICE void advance(const T& t, Token& token, State& state) {
    const int lane = t.id() % kLaneGroupSize;
    const int lane_group = t.id() / kLaneGroupSize;
    std::array<Floats4, State::kBlocks> k;
    Floats4 recalled{};
    Floats4 out{};
#pragma unroll
    for (int block = 0; block < State::kBlocks; ++block) {
      k[block] = token.k[block * kLaneGroupSize + lane];
      const Floats4 q = token.q[block * kLaneGroupSize + lane];
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const float value = state.values[block][i / 4][i % 4];
        recalled[i / 4] = T::fma(value, k[block][i % 4], recalled[i / 4]);
        out[i / 4] = T::fma(value, q[i % 4], out[i / 4]);
      }
    }

    const Floats4 v = token.v[lane_group];
    const float gamma = token.gamma;
#pragma unroll
    for (int row = 0; row < 4; ++row) {
      float delta = v[row];
      if constexpr (kUpdate == StateUpdate::Delta)
        delta = T::fma(-gamma, sum_lanes<kLaneGroupSize>(t, recalled[row]), delta);
      delta *= token.beta;
      out[row] = T::fma(delta, token.overlap, gamma * sum_lanes<kLaneGroupSize>(t, out[row]));
#pragma unroll
      for (int i = 0; i < 4 * State::kBlocks; ++i) {
        float& value = state.values[i / 4][row][i % 4];
        value = T::fma(delta, k[i / 4][i % 4], gamma * value);
      }
    }
    if (lane == 0) token.out[lane_group] = out;
  }

  TRIVET_DEVICE void write_output(const T& t, const Task& task, int token) const {
    Token& done = element<Token>(t.local(), t.id() / kLaneGroupSize);
    typename Rows::Values out;
#pragma unroll
    for (int i = 0; i < Rows::kCount; ++i) out[i] = share_of(t, done.out, i);
    Rows::store(t, op.out.data, op.type, task.run.offset(op.out, token, task.head) + task.first_row,
                task.rows, out);
  }
};

}  // namespace trivet::kernels
