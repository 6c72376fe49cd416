// The router's logits, in f32 throughout: rounded ones would choose other experts.
#pragma once

#include "kernels/expert/choice.h"
#include "kernels/workspace.h"

namespace trivet::kernels {

/// Up to this many tokens, each reads the router for itself, and one launch does everything.
inline constexpr int kFewRoutedTokens = 16;

/// The shared expert's gate counts as one more row of the router.
constexpr int router_rows(const RouteOp& op) { return op.experts + (op.shared_gate != nullptr ? 1 : 0); }

TRIVET_DEVICE float* logits_of(const RouteOp& op, int token) {
  return row_at(reinterpret_cast<float*>(op.scratch), token, router_rows(op));
}

/// A work-group multiplies four rows by kTokens tokens, and normalizes a slice of those tokens.
/// If there is one token, the last of its work-groups to finish also chooses the experts.
template <Thread T, int kTokens>
struct RouterLogits {
  static constexpr int kThreads = kTokens == 1 ? Chooser<T>::kThreads : 64;
  static constexpr int kRows = 4;
  static constexpr int kSubGroups = kThreads / T::kLanes;
  /// For each token: a sum for each row, and then the sum of squares.
  using Sums = std::array<std::array<float, kRows + 1>, kTokens>;
  static constexpr int kLocalBytes =
      kTokens == 1 ? Chooser<T>::kLocalBytes + sizeof(int) : kSubGroups * sizeof(Sums);
  static constexpr bool kOverlapsPrevious = true;

  RouteOp op;
  int* counters;
  const float* router_gains;  ///< the weight of the norm, as the router has it

  TRIVET_DEVICE void operator()(const T& t) const {
    const int first_row = t.group().x * kRows;
    const int first_token = t.group().y * kTokens;
    if (kTokens == 1 && t.id() == 0 && first_row < op.experts)
      prefetch_floats<T>(row_at(op.router, first_row, op.width),
                         std::min(+kRows, op.experts - first_row) * op.width);
    Weights weights = load_weights(first_row, 8 * t.id());
    t.wait_for_previous();

    Sums sums{};
    for (int column = 8 * t.id(); column < op.width;) {
      multiply(weights, first_token, column, sums);
      column += 8 * kThreads;
      if (column < op.width) weights = load_weights(first_row, column);
    }
    share(t, sums);
    for (int i = 0; i < std::min(+kTokens, op.tokens - first_token); ++i) finish(t, i);

    if constexpr (kTokens == 1) {
      int& flag = element<int>(t.local() + Chooser<T>::kLocalBytes, 0);
      if (arrives_last(t, counters + first_token, ceil_div(router_rows(op), kRows), flag))
        Chooser<T>::choose(t, op, first_token, logits_of(op, first_token));
    }
  }

 private:
  /// Eight columns of each row, times the norm's weights.
  using Weights = std::array<Floats8, kRows>;

  TRIVET_DEVICE Weights load_weights(int first_row, int column) const {
    Weights weights;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const int row = std::min(first_row + i, router_rows(op) - 1);
      weights[i] =
          load_eight(row < op.experts ? row_at(op.router, row, op.width) : op.shared_gate, column, op.width);
    }
    if (router_gains == nullptr) return weights;
    const Floats8 gains = load_eight(router_gains, column, op.width);
#pragma unroll
    for (int i = 0; i < 8 * kRows; ++i) weights[i / 8][i % 8] *= gains[i % 8];
    return weights;
  }

  TRIVET_DEVICE void multiply(const Weights& weights, int first_token, int column, Sums& sums) const {
#pragma unroll
    for (int token = 0; token < kTokens; ++token) {
      const Floats8 x =
          load_eight(row_at(op.x, std::min(first_token + token, op.tokens - 1), op.width), column, op.width);
#pragma unroll
      for (int i = 0; i < 8; ++i) {
#pragma unroll
        for (int row = 0; row < kRows; ++row)
          sums[token][row] = T::fma(weights[row][i], x[i], sums[token][row]);
        sums[token][kRows] = T::fma(x[i], x[i], sums[token][kRows]);
      }
    }
  }

  static TRIVET_DEVICE void share(const T& t, const Sums& sums) {
#pragma unroll
    for (int i = 0; i < kTokens * (kRows + 1); ++i) {
      const float sum = sum_lanes<T::kLanes>(t, sums[i / (kRows + 1)][i % (kRows + 1)]);
      if (t.id() % T::kLanes == 0)
        element<Sums>(t.local(), t.id() / T::kLanes)[i / (kRows + 1)][i % (kRows + 1)] = sum;
    }
    t.barrier();
  }

  static TRIVET_DEVICE float total(const T& t, int token, int row) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kSubGroups; ++i) sum += element<Sums>(t.local(), i)[token][row];
    return sum;
  }

  TRIVET_DEVICE void finish(const T& t, int token_in_group) const {
    const int token = t.group().y * kTokens + token_in_group;
    const float* gains = op.norm.weight;
    const float factor =
        gains != nullptr ? inverse_rms<T>(total(t, token_in_group, kRows), op.width, op.norm.epsilon) : 1.0F;
    const int row = t.group().x * kRows + t.id();
    if (t.id() < kRows && row < router_rows(op)) {
      const float bias = op.bias != nullptr && row < op.experts ? op.bias[row] : 0.0F;
      const float scale = row < op.experts ? float{op.logit_scale} : 1.0F;
      logits_of(op, token)[row] = T::fma(total(t, token_in_group, t.id()), factor * scale, bias);
    }
    const int stride = ceil_div(router_rows(op), kRows) * kThreads;
    for (int i = t.group().x * kThreads + t.id(); i < op.width; i += stride)
      row_at(op.normalized, token, op.width)[i] =
          row_at(op.x, token, op.width)[i] * factor * (gains != nullptr ? gains[i] : 1.0F);
  }
};

/// One work-group per token.
template <Thread T>
struct ChooseExperts {
  static constexpr int kThreads = Chooser<T>::kThreads;

  RouteOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    Chooser<T>::choose(t, op, t.group().x, logits_of(op, t.group().x));
  }
};

template <Thread T, int kTokens>
void launch_router(Queue& queue, const RouteOp& op, const Workspace& workspace) {
  using Kernel = RouterLogits<T, kTokens>;
  const float* gains = op.router_norm_weight != nullptr ? op.router_norm_weight : op.norm.weight;
  T::launch(queue, Kernel{op, workspace.counters, gains},
            {ceil_div(router_rows(op), Kernel::kRows), ceil_div(op.tokens, kTokens)}, Kernel::kLocalBytes);
}

template <Thread T>
void route(Queue& queue, const RouteOp& op, const Workspace& workspace) {
  if (op.tokens <= kFewRoutedTokens) return launch_router<T, 1>(queue, op, workspace);
  launch_router<T, (T::kLoadRegisters < 32 ? 2 : 8)>(queue, op, workspace);
  T::launch(queue, ChooseExperts<T>{op}, {op.tokens}, Chooser<T>::kLocalBytes);
}

}  // namespace trivet::kernels
