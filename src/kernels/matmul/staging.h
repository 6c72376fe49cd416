// The first kernel of a prompt's matmul: it applies the norm and rounds the input to F16.
#pragma once

#include "kernels/matmul/arguments.h"
#include "kernels/reduce.h"
#include "kernels/workspace.h"

namespace trivet::kernels {

/// Token t of the input is its F16 values times scales[t]. Columns are padded with zeros to a whole tile.
/// Tokens past the last, or without a source, hold garbage, and their results are not stored.
struct StagedInput {
  float* scales;
  std::byte* f16s;
  int padded_tokens;
  int padded_columns;
};

/// An order lays out a token's F16 values in units of eight: four pairs of neighbouring columns. Its pattern
/// repeats every 128 units. This one is plain row-major order.
struct RowOrder {
  static constexpr int column(int unit, int pair) { return 8 * unit + 2 * pair; }

  static TRIVET_DEVICE void put(const StagedInput& input, int token, int unit, const Words4& f16s) {
    element<Words4>(row_at(input.f16s, token, 2 * input.padded_columns), unit) = f16s;
  }
};

/// One work-group per token. A row of up to kHeld units a thread is read once, and a longer one twice.
template <Thread T, class Order, int kGroupThreads>
struct StageInput {
  static constexpr int kThreads = kGroupThreads;
  static constexpr int kSubGroups = kThreads / T::kLanes;
  static constexpr int kHeld = 3;
  static constexpr int kRound = kHeld * kThreads;
  static constexpr int kGroupsPerUnit = 1024 / kThreads;
  static constexpr bool kOverlapsPrevious = true;
  /// Each token is scaled to this largest magnitude, which is far from both ends of F16's range.
  static constexpr float kScaledMax = 1024;

  const float* x;
  int columns;
  RmsNorm norm;
  StagedInput staged;
  const int* sources;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int token = t.group().x;
    if (token == 0 && t.id() == 0) prefetch_floats<T>(norm.weight, columns);
    t.wait_for_previous();
    const int source = sources != nullptr ? sources[token] : token;
    if (source == TokenGroups::kNoSource) return;
    const float* row = row_at(x, source, columns);
    const int units = staged.padded_columns / 8;
    const int last_round = (units - 1) / kRound * kRound;

    Held held;
    float squares = 0;
    AbsMax abs_max;
#pragma unroll 1
    for (int first = 0; first <= last_round; first += kRound) {
      squares += load_weighted(held, row, first + t.id());
#pragma unroll
      for (int i = 0; i < 8 * kHeld; ++i) abs_max.add(held[i / 8][i % 8]);
    }
    share_across_group(t, squares, abs_max);

#pragma unroll 1
    for (int first = last_round; first >= 0; first -= kRound) {
      if (first != last_round) load_weighted(held, row, first + t.id());
#pragma unroll
      for (int i = 0; i < kHeld; ++i) {
        const int unit = first + i * kThreads + t.id();
        if (unit < units)
          Order::put(staged, token, unit, pack_f16<T>(held[i], abs_max.factor_to<T>(kScaledMax)));
      }
    }
    if (t.id() == 0) {
      const float factor = norm.weight != nullptr ? inverse_rms<T>(squares, columns, norm.epsilon) : 1.0F;
      staged.scales[token] = factor * abs_max.value() / kScaledMax;
    }
  }

 private:
  using Held = std::array<Floats8, kHeld>;

  /// Loads a thread's units times the norm's weight, and returns their sum of squares before that.
  TRIVET_DEVICE float load_weighted(Held& held, const float* row, int first_unit) const {
    load(held, row, first_unit);
    if (norm.weight == nullptr) return 0;
    Held weights;
    load(weights, norm.weight, first_unit);
    float squares = 0;
#pragma unroll
    for (int i = 0; i < 8 * kHeld; ++i) {
      float& value = held[i / 8][i % 8];
      squares = T::fma(value, value, squares);
      value *= weights[i / 8][i % 8];
    }
    return squares;
  }

  TRIVET_DEVICE void load(Held& held, const float* row, int first_unit) const {
    const auto each_pair = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < 4 * kHeld; ++i) {
        const int column = Order::column(first_unit, i % 4) + i / 4 * 8 * kThreads;
        const Floats2 pair = column < columns ? visit(column) : Floats2{};
        held[i / 4][i % 4 * 2] = pair[0];
        held[i / 4][i % 4 * 2 + 1] = pair[1];
      }
    };
    if (columns % 2 == 0) {
      each_pair([&](int column) { return reinterpret_cast<const Floats2&>(row[column]); });
    } else {
      each_pair([&](int column) {
        return Floats2{{row[column], column + 1 < columns ? row[column + 1] : 0.0F}};
      });
    }
  }

  static TRIVET_DEVICE void share_across_group(const T& t, float& squares, AbsMax& abs_max) {
    squares = sum_lanes<T::kLanes>(t, squares);
    abs_max.share<T::kLanes>(t);
    if (t.id() % T::kLanes == 0)
      element<Floats2>(t.local(), t.id() / T::kLanes) = {{squares, abs_max.value()}};
    t.barrier();
    squares = 0;
#pragma unroll
    for (int i = 0; i < kSubGroups; ++i) {
      const auto other = element<Floats2>(t.local(), i);
      squares += other[0];
      abs_max.add(other[1]);
    }
  }
};

template <Thread T, class Order>
StagedInput stage_input(Queue& queue, const MatmulArgs& args, const Workspace& workspace) {
  const int padded_tokens = round_up(args.tokens, Workspace::kTileTokens);
  const StagedInput staged{reinterpret_cast<float*>(workspace.scratch),
                           workspace.scratch + sizeof(float) * padded_tokens, padded_tokens,
                           round_up(args.columns, Workspace::kTileColumns)};
  const auto launch = [&]<class Kernel>(const Kernel& kernel) {
    T::launch(queue, kernel, {args.tokens}, Kernel::kSubGroups * sizeof(Floats2));
  };
  using Small = StageInput<T, Order, 256>;
  using Large = StageInput<T, Order, T::kMatvecThreads>;
  if (args.columns <= 8 * Small::kRound) {
    launch(Small{args.x, args.columns, args.norm, staged, args.groups.sources});
  } else {
    launch(Large{args.x, args.columns, args.norm, staged, args.groups.sources});
  }
  return staged;
}

}  // namespace trivet::kernels
