// From mixes to gates. One thread does a token's Sinkhorn iterations, since shuffles would cost more than the
// arithmetic. The mixes come and the gates go through local memory, so that global accesses are contiguous.
#pragma once

#include "kernels/hyper/streams.h"

namespace trivet::kernels::hyper {

/// The total of one sum over the slabs, which lie `stride` apart. Batches of loads share their latency.
template <Thread T>
TRIVET_DEVICE float total_of(const float* first, int parts, int64_t stride) {
  constexpr int kBatch = std::max(1, T::kLoadRegisters / 4);
  float total = 0;
  for (int part = 0; part < parts; part += kBatch) {
    std::array<float, kBatch> terms;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) terms[i] = part + i < parts ? first[(part + i) * stride] : 0.0F;
#pragma unroll
    for (const float term : terms) total += term;
  }
  return total;
}

/// A token's total of product `mix`, or of its squares if `mix` is negative.
template <Thread T>
TRIVET_DEVICE float total_of(const HyperPreOp& op, int token, int mix) {
  const int row = mix < 0 ? 1 : op.mixes();
  const float* first = mix < 0 ? op.sums.squares + token : row_at(op.sums.products, token, row) + mix;
  return total_of<T>(first, op.sums.parts, int64_t{op.shape.tokens} * row);
}

/// The RMS factor that turns a token's products into its mixes.
template <Thread T>
TRIVET_DEVICE float mix_factor(const HyperPreOp& op, float squares) {
  return inverse_rms<T>(squares, op.shape.count * op.shape.width, op.rms_epsilon);
}

/// One stream's gate pre as a function of its mix. Its parameters can be loaded before the mix is known.
template <Thread T>
struct PreGate {
  float scale;
  float base;
  float epsilon;

  TRIVET_DEVICE PreGate(const HyperGates& gates, int stream)
      : scale(gates.scale[0]), base(gates.base[stream]), epsilon(gates.pre_epsilon) {}

  TRIVET_DEVICE float operator()(float mix) const { return sigmoid<T>(T::fma(scale, mix, base)) + epsilon; }
};

/// Uses the thread context's fast reciprocal, if it has one. Division is most of a Sinkhorn iteration's
/// latency.
template <Thread T>
TRIVET_DEVICE float reciprocal(float x) {
  if constexpr (requires { T::reciprocal(x); }) {
    return T::reciprocal(x);
  } else {
    return T::divide(1.0F, x);
  }
}

/// Divides each of n lines of a matrix by its sum plus `epsilon`.
template <Thread T>
TRIVET_DEVICE void normalize_lines(float* matrix, int n, int line_stride, int stride, float epsilon) {
  for (int line = 0; line < n; ++line) {
    float* values = matrix + line * line_stride;
    float sum = epsilon;
    for (int i = 0; i < n; ++i) sum += values[i * stride];
    const float inverse = reciprocal<T>(sum);
    for (int i = 0; i < n; ++i) values[i * stride] *= inverse;
  }
}

/// Sinkhorn normalization, which turns the logits into the matrix comb in place.
template <Thread T>
TRIVET_DEVICE void sinkhorn(float* matrix, int n, const HyperGates& gates) {
  for (int i = 0; i < n; ++i) {
    float* row = matrix + i * n;
    float largest = row[0];
    for (int j = 1; j < n; ++j) largest = row[j] > largest ? row[j] : largest;
    for (int j = 0; j < n; ++j) row[j] = T::exp2((row[j] - largest) * kLog2E);
  }
  normalize_lines<T>(matrix, n, n, 1, 0);
  for (int i = 0; i < n * n; ++i) matrix[i] += gates.sinkhorn_epsilon;
  normalize_lines<T>(matrix, n, 1, n, gates.sinkhorn_epsilon);
  for (int iteration = 1; iteration < gates.iterations; ++iteration) {
    normalize_lines<T>(matrix, n, n, 1, gates.sinkhorn_epsilon);
    normalize_lines<T>(matrix, n, 1, n, gates.sinkhorn_epsilon);
  }
}

/// A run of tokens in local memory. Each has a row of mixes, which become its gates, and one more value.
template <Thread T, class Form>
struct GateTile {
  static constexpr int pitch(int count) { return hyper_mix_count(count) + 1; }
  static constexpr size_t bytes(int count, int tokens) { return sizeof(float) * pitch(count) * tokens; }

  const T& t;
  int threads;  ///< of the work-group; no fewer than `tokens`
  int count;
  int first;
  int tokens;

  TRIVET_DEVICE float& at(int token, int k) const {
    return element<float>(t.local(), token * pitch(count) + k);
  }

  /// Spreads `length` values of each token over the threads.
  template <class Visit>
  TRIVET_DEVICE void for_each(int length, Visit visit) const {
#pragma unroll 4
    for (int i = t.id(); i < tokens * length; i += threads) visit(i / length, i % length);
  }

  /// Writes post and comb from the op's sums.
  TRIVET_DEVICE void from_sums(const HyperPreOp& op) const {
    const int mixes = hyper_mix_count(count);
    for (int i = t.id(); i < tokens * (mixes + 1); i += threads) {
      const int token = i / (mixes + 1);
      const int k = i % (mixes + 1);
      at(token, k) = total_of<T>(op, first + token, k < mixes ? k : -1);
    }
    t.barrier();
    if (t.id() < tokens) transform(op.gates, mix_factor<T>(op, at(t.id(), mixes)));
    store(op.gates);
  }

  /// Turns the row of this thread's token, times `factor`, into gates.
  TRIVET_DEVICE void transform(const HyperGates& gates, float factor) const {
    float* row = &at(t.id(), 0);
    const auto logit = [&](int kind, int k) {
      return T::fma(gates.scale[kind], row[k] * factor, gates.base[k]);
    };
    for (int i = 0; i < count; ++i) {
      row[i] = PreGate<T>(gates, i)(row[i] * factor);
      row[count + i] = gates.post_factor * sigmoid<T>(logit(1, count + i));
    }
    // A fixed count lets the matrix live in registers.
    std::array<float, 16> registers;
    float* matrix = Form::kCapacity == 4 ? registers.data() : row + 2 * count;
    for (int i = 0; i < count * count; ++i) matrix[i] = logit(2, 2 * count + i);
    sinkhorn<T>(matrix, count, gates);
    for (int i = 0; i < count * count; ++i) row[2 * count + i] = matrix[i];
  }

  TRIVET_DEVICE void store(const HyperGates& gates) const {
    t.barrier();
    store(gates.post, count, count);
    store(gates.comb, 2 * count, count * count);
  }

  TRIVET_DEVICE void store(float* out, int offset, int length) const {
    for_each(length,
             [&](int token, int k) { row_at(out, first + token, length)[k] = at(token, offset + k); });
  }
};

template <Thread T, class Form>
struct Gates {
  static constexpr int kThreads = 128;
  static constexpr bool kOverlapsPrevious = true;

  HyperGatesOp op;
  int group_tokens;

  TRIVET_DEVICE void operator()(const T& t) const {
    const Form form({.count = op.count});
    const int mixes = hyper_mix_count(form.count);
    const int first = t.group().x * group_tokens;
    const GateTile<T, Form> tile{t, kThreads, form.count, first, std::min(group_tokens, op.tokens - first)};
    if (t.id() == 0) form.prefetch(op.mixes, int64_t{first} * mixes, tile.tokens * mixes);
    t.wait_for_previous();
    tile.for_each(mixes,
                  [&](int token, int k) { tile.at(token, k) = row_at(op.mixes, first + token, mixes)[k]; });
    t.barrier();
    if (t.id() < tile.tokens) tile.transform(op.gates, 1);
    tile.store(op.gates);
    tile.store(op.pre, 0, form.count);
  }
};

template <Thread T, class Form>
void gates(Queue& queue, const HyperGatesOp& op) {
  using Kernel = Gates<T, Form>;
  const int tokens = std::clamp(op.tokens / queue.resident_groups, 16, int{Kernel::kThreads});
  T::launch(queue, Kernel{op, tokens}, {ceil_div(op.tokens, tokens)},
            GateTile<T, Form>::bytes(op.count, tokens));
}

}  // namespace trivet::kernels::hyper
