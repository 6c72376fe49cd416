// The sums of a HyperProductOp in f32, with the update fused in.
//
// A work-group takes eight tokens and one slab's columns, in steps. In a step, each lane group first
// brings one token into local memory, and then multiplies all eight by its own three rows of weights.
#pragma once

#include "kernels/hyper/update.h"
#include "kernels/reduce.h"

namespace trivet::kernels::hyper {

struct ProductPlan {
  static constexpr int kLaneGroups = 8;
  static constexpr int kOwnRows = 3;
  static constexpr int kRows = kLaneGroups * kOwnRows;  ///< weight rows for one work-group
  static constexpr int kStepColumns = 128;              ///< of each stream, in one step

  HyperShape shape;
  const void* streams;
  HyperUpdate update;  ///< only with at most kRows mixes, as other work-groups would read the same values
  const float* weights;
  int mixes;
  HyperSums sums;

  constexpr int tiles() const { return (shape.tokens - 1) / kLaneGroups + 1; }
  constexpr int steps() const { return ceil_div(shape.width, kStepColumns); }
  constexpr int first_step(int part) const { return static_cast<int>(int64_t{part} * steps() / sums.parts); }
};

template <Thread T, class Form>
struct MixProduct : ProductPlan {
  static constexpr int kThreads = kLaneGroups * kLaneGroupSize;
  static constexpr int kGroupsPerUnit = 4;
  static constexpr bool kOverlapsPrevious = true;

  using Floats = typename Form::Floats;
  static constexpr int kFloats = sizeof(Floats) / sizeof(float);
  using Sums = std::array<std::array<float, kOwnRows>, kLaneGroups>;  ///< by token

  TRIVET_DEVICE void operator()(const T& t) const {
    const Form form(shape);
    const int lane_group = t.id() / kLaneGroupSize;
    const int token = t.group().x * kLaneGroups + lane_group;
    const int first_row = t.group().z * kRows + lane_group;
    const int begin = first_step(t.group().y) * kStepColumns;
    const int end = first_step(t.group().y + 1) * kStepColumns;
    prefetch(t, form, token, first_row, begin, end - begin);
    t.wait_for_previous();

    Sums products{};
    float squares = 0;
    for (int first = begin; first < end; first += kStepColumns) {
      stage(t, form, token, first, squares);
      t.barrier();
      if (first_row < mixes) multiply(t, form, first_row, first, products);
      t.barrier();
    }
    squares = sum_lanes<kLaneGroupSize>(t, squares);
    if (t.id() % kLaneGroupSize == 0 && token < shape.tokens && t.group().z == 0) {
      row_at(sums.squares, t.group().y, shape.tokens)[token] = squares;
    }
    store(t, first_row, products);
  }

  TRIVET_DEVICE void prefetch(const T& t, const Form& form, int token, int first_row, int first,
                              int columns) const {
    const int lane = t.id() % kLaneGroupSize;
    if (token < shape.tokens) prefetch_columns(form, streams, update, token, lane, first, columns);
    const int row = first_row + lane / Form::kCapacity * kLaneGroups;
    if (t.group().x == 0 && row < mixes) {
      prefetch_columns(FloatForm<T, Form>(shape), weights, {}, row, lane % Form::kCapacity, first, columns);
    }
  }

  static TRIVET_DEVICE Floats& staged(const T& t, const Form& form, int token, int stream, int offset) {
    return element<Floats>(t.local(), ((token * form.count + stream) * kStepColumns + offset) / kFloats);
  }

  /// What lies beyond the tokens or the width is zero.
  TRIVET_DEVICE void stage(const T& t, const Form& form, int token, int first, float& squares) const {
    for (int offset = t.id() % kLaneGroupSize * Form::kValues; offset < kStepColumns;
         offset += kLaneGroupSize * Form::kValues) {
      StreamValues<Form> held{};
      if (token < shape.tokens && first + offset < form.width) {
        held = load_updated<T>(form, streams, update, token, first + offset);
      }
#pragma unroll
      for (int stream = 0; stream < Form::kCapacity; ++stream) {
        if (stream >= form.count) continue;
        const auto values = form.widen(held[stream]);
        squares += sum_of_squares<T>(values);
#pragma unroll
        for (int i = 0; i < Form::kValues; i += kFloats) {
          Floats pack;
#pragma unroll
          for (int k = 0; k < kFloats; ++k) pack[k] = values[i + k];
          staged(t, form, t.id() / kLaneGroupSize, stream, offset + i) = pack;
        }
      }
    }
  }

  TRIVET_DEVICE void multiply(const T& t, const Form& form, int first_row, int first, Sums& products) const {
    constexpr int kStreamPacks = kStepColumns / (kLaneGroupSize * kFloats);
    constexpr int kPacksInFlight = kFloats > 1 && T::kLoadRegisters >= 64 ? 8 : 1;
#pragma unroll kPacksInFlight
    for (int pack = 0; pack < form.count * kStreamPacks; ++pack) {
      const int stream = pack / kStreamPacks;
      const int offset = (pack % kStreamPacks * kLaneGroupSize + t.id() % kLaneGroupSize) * kFloats;
      // Clamped indices keep the loads free of branches. Their values are multiplied by zeros, or their sums
      // are not stored.
      const int column = std::min(first + offset, form.width - kFloats);
      std::array<Floats, kOwnRows> rows;
#pragma unroll
      for (int r = 0; r < kOwnRows; ++r) {
        const int row = std::min(first_row + r * kLaneGroups, mixes - 1);
        rows[r] = *reinterpret_cast<const Floats*>(weights + index_of(form, row, stream, column));
      }
#pragma unroll
      for (int token = 0; token < kLaneGroups; ++token) {
        const Floats values = staged(t, form, token, stream, offset);
#pragma unroll
        for (int i = 0; i < kOwnRows * kFloats; ++i) {
          float& sum = products[token][i % kOwnRows];
          sum = T::fma(rows[i % kOwnRows][i / kOwnRows], values[i / kOwnRows], sum);
        }
      }
    }
  }

  /// Lanes that lie 2 kHalf apart each keep half of their tokens, and add the other's sums for them.
  template <int kHalf>
  static TRIVET_DEVICE void fold(const T& t, Sums& products) {
    const bool upper = (t.id() & 2 * kHalf) != 0;
#pragma unroll
    for (int i = 0; i < kHalf * kOwnRows; ++i) {
      float& low = products[i / kOwnRows][i % kOwnRows];
      const float high = products[kHalf + i / kOwnRows][i % kOwnRows];
      const uint32_t other = t.shuffle_xor(std::bit_cast<uint32_t>(upper ? low : high), 2 * kHalf);
      low = (upper ? high : low) + std::bit_cast<float>(other);
    }
    if constexpr (kHalf > 1) fold<kHalf / 2>(t, products);
  }

  TRIVET_DEVICE void store(const T& t, int first_row, Sums& products) const {
    fold<kLaneGroups / 2>(t, products);
    const int token = t.group().x * kLaneGroups + t.id() % kLaneGroupSize / 2;
#pragma unroll
    for (int r = 0; r < kOwnRows; ++r) {
      const float sum = sum_lanes<2>(t, products[0][r]);
      const int row = first_row + r * kLaneGroups;
      if (t.id() % 2 == 0 && token < shape.tokens && row < mixes) {
        sums.products[(int64_t{t.group().y} * shape.tokens + token) * mixes + row] = sum;
      }
    }
  }
};

template <Thread T, class Form>
void product(Queue& queue, const ProductPlan& plan) {
  const Grid grid{plan.tiles(), plan.sums.parts, ceil_div(plan.mixes, ProductPlan::kRows)};
  const size_t local =
      sizeof(float) * ProductPlan::kLaneGroups * ProductPlan::kStepColumns * plan.shape.count;
  T::launch(queue, MixProduct<T, Form>{plan}, grid, local);
}

}  // namespace trivet::kernels::hyper
