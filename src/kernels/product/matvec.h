// Products for decode, where reading the weights is all the cost.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "kernels/product/local_input.h"
#include "kernels/product/product.h"

namespace trivet::kernels {

/// The most tokens that Matvec multiplies in one pass over the weights.
inline constexpr int kMatvecTokens = 4;

struct MatvecTuning {
  int before;
  int after;
  int ahead;
};

/// Each work-group stages the input in local memory, and then streams a range of rows, one per sub-group.
template <Thread T, class Input, class Format, int kTokens>
struct Matvec {
  static constexpr int kThreads = T::kMatvecThreads;
  static constexpr int kSubGroups = kThreads / T::kLanes;
  static constexpr int kSquareBytes = kTokens * kSubGroups * sizeof(float);
  static constexpr bool kWaitsItself = true;
  /// Leaves room for the next kernel's groups, which fetch their weights while this one runs.
  static constexpr int kGroupsPerUnit = kTokens == 1 ? 2 : 1;

  Product product;
  MatvecTuning tuning;

  static size_t local_bytes(const Product& product) {
    return kSquareBytes + static_cast<size_t>(product.tokens) * Input::bytes(chunks_in(product.columns));
  }

  TRIVET_DEVICE void operator()(const T& t) const {
    run_part<Format>(*this, t, product.part_of(t.group().x));
  }

  template <class F>
  TRIVET_DEVICE void run(const T& t, const Part& part) const {
    const int chunks = chunks_in(product.columns);
    const int stride = row_stride<F>(chunks);
    const int lane = t.id() % T::kLanes;
    const int rows_per_group = part.weights.rows / part.groups;
    const int longer_groups = part.weights.rows % part.groups;
    const int group = t.group().x - part.first_group;
    const int begin = group * rows_per_group + std::min(group, longer_groups);
    const int end = begin + rows_per_group + (group < longer_groups ? 1 : 0);
    const auto prefetch_row = [&](int row) {
      if (row >= end) return;
      T::prefetch(row_at(part.weights.data, row, stride), stride);
      if (product.gated()) T::prefetch(row_at(product.up, row, stride), stride);
    };

    int row = begin + t.id() / T::kLanes;
    const int turn_bytes = stride * (product.gated() ? 2 : 1);
    const int before = ceil_div(tuning.before, turn_bytes);
    const int after = ceil_div(tuning.after, turn_bytes);
    if (lane < before) prefetch_row(row + lane * kSubGroups);
    if (t.id() == 0 && product.norm.weight != nullptr) {
      T::prefetch(reinterpret_cast<const std::byte*>(product.norm.weight), product.columns / 4 * 16);
    }
    Batch<F> batch;
    if (row < end) batch.load(row_at(part.weights.data, row, stride), chunks, lane);

    t.wait_for_previous();
    if (lane >= before && lane < after) prefetch_row(row + lane * kSubGroups);
    const float factor = stage_input(t);

    for (; row < end; row += kSubGroups) {
      if (tuning.ahead != 0 && lane == 0) prefetch_row(row + after * kSubGroups);
      const bool stores = lane < tokens();
      const float bias = part.bias_of(row);
      float other = stores && product.reads_output() ? *part.at(lane, row) : 0.0F;
      const std::byte* weights = row_at(part.weights.data, row, stride);
      const std::byte* next = row + kSubGroups < end ? weights + kSubGroups * stride : nullptr;
      const std::byte* up = product.gated() ? row_at(product.up, row, stride) : nullptr;
      const float value = factor * multiply_row(t, batch, weights, product.gated() ? up : next) + bias;
      if (product.gated()) other = factor * multiply_row(t, batch, up, next);
      if (stores) *part.at(lane, row) = product.finish<T>(value, other);
    }
  }

 private:
  /// The chunks that a lane has in flight.
  template <class F>
  struct Batch {
    static constexpr int kCount = std::clamp(T::kLoadRegisters / F::kRegisters, 1, 4);

    std::array<typename F::Chunk, kCount> slots;

    TRIVET_DEVICE void load(const std::byte* row, int chunks, int first) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const int index = first + i * T::kLanes;
        if (index < chunks) slots[i] = F::template load<T>(row, chunks, index);
      }
    }
  };

  constexpr int tokens() const { return kTokens == 1 ? 1 : product.tokens; }

  TRIVET_DEVICE Input input(const T& t, int token) const {
    const int chunks = chunks_in(product.columns);
    return {t.local() + kSquareBytes + token * Input::bytes(chunks), chunks};
  }

  /// Stages x times the norm's weight. Returns the rest of the norm, for the token that this lane stores.
  TRIVET_DEVICE float stage_input(const T& t) const {
    const int columns = product.columns;
    const int pieces = round_up(4 * chunks_in(columns), T::kLanes);
    const float* weight = product.norm.weight;
    for (int token = 0; token < tokens(); ++token) {
      const float* x = row_at(product.x, token, columns);
      float squares = 0;
      Floats8 next = load_eight(x, 8 * t.id(), columns);
      for (int piece = t.id(); piece < pieces; piece += kThreads) {
        Floats8 values = next;
        if (weight != nullptr) {
          const Floats8 weights = load_eight(weight, 8 * piece, columns);
#pragma unroll
          for (int i = 0; i < 8; ++i) {
            squares = T::fma(values[i], values[i], squares);
            values[i] *= weights[i];
          }
        }
        if (piece + kThreads < pieces) next = load_eight(x, 8 * (piece + kThreads), columns);
        input(t, token).put(t, piece, values);
      }
      if (weight == nullptr) continue;
      squares = sum_lanes<T::kLanes>(t, squares);
      if (t.id() % T::kLanes == 0)
        element<float>(t.local(), token * kSubGroups + t.id() / T::kLanes) = squares;
    }
    t.barrier();
    if (weight == nullptr) return 1;
    const int token = std::min(t.id() % T::kLanes, tokens() - 1);
    float squares = 0;
#pragma unroll
    for (int i = 0; i < kSubGroups; ++i) squares += element<float>(t.local(), token * kSubGroups + i);
    return inverse_rms<T>(squares, columns, product.norm.epsilon);
  }

  /// Gives lane i the row's product with token i. `batch` holds the start of the row, and is left holding
  /// the start of `next`, if there is one.
  template <class F>
  TRIVET_DEVICE float multiply_row(const T& t, Batch<F>& batch, const std::byte* row,
                                   const std::byte* next) const {
    constexpr int kStep = Batch<F>::kCount * T::kLanes;
    const int chunks = chunks_in(product.columns);
    const int lane = t.id() % T::kLanes;
    std::array<float, kTokens> sums{};
    for (int first = 0; first < chunks; first += kStep) {
#pragma unroll
      for (int i = 0; i < Batch<F>::kCount; ++i) {
        const int index = first + i * T::kLanes + lane;
        if (index >= chunks) break;
        const auto weights = F::template decode<T>(batch.slots[i], index);
#pragma unroll
        for (int token = 0; token < kTokens; ++token) {
          if (token < tokens()) sums[token] += input(t, token).dot(weights, index);
        }
      }
      const bool more = first + kStep < chunks;
      if (more || next != nullptr) batch.load(more ? row : next, chunks, (more ? first + kStep : 0) + lane);
    }
    float own = 0;
#pragma unroll
    for (int token = 0; token < kTokens; ++token) {
      const float sum = sum_lanes<T::kLanes>(t, sums[token]);
      if (lane == token) own = sum;
    }
    return own;
  }
};

enum class Arithmetic : uint8_t { Integer, Float };

inline MatvecTuning matvec_tuning() {
  static const MatvecTuning tuning = [] {
    MatvecTuning v{2048, 4096, 0};
    if (const char* s = getenv("TV")) sscanf(s, "%d,%d,%d", &v.before, &v.after, &v.ahead);
    return v;
  }();
  return tuning;
}

template <Thread T, class Input, class Format, int kTokens>
void launch_matvec(Queue& queue, Product product) {
  using Kernel = Matvec<T, Input, Format, kTokens>;
  const auto bytes_of = [&](const Part& part) {
    return row_bytes(part.weights.type, product.columns) * part.weights.rows;
  };
  size_t total = 0;
  for (int i = 0; i < product.part_count; ++i) total += bytes_of(product.parts[i]);
  const int groups = product.assign_groups([&](const Part& part) {
    const auto share = static_cast<int>(queue.resident_groups * bytes_of(part) / total);
    return std::clamp(share, 1, ceil_div(part.weights.rows, Kernel::kSubGroups));
  });
  T::launch(queue, Kernel{product, matvec_tuning()}, {groups}, Kernel::local_bytes(product));
}

/// Whether the input of `product` fits into local memory, in either form.
inline bool suits_matvec(const Queue& queue, const Product& product) {
  constexpr size_t kSpare = 1024;
  return product.tokens <= kMatvecTokens &&
         kSpare + size_t{68} * chunks_in(product.columns) <= queue.local_bytes;
}

/// Float formats always take float arithmetic.
template <Thread T, Arithmetic kArithmetic>
void matvec(Queue& queue, const Product& whole) {
  for_each_format(whole, [&]<class Format>(Format, const Product& product) {
    constexpr bool kInteger = kArithmetic == Arithmetic::Integer && Quantized<Format>;
    using Input = std::conditional_t<kInteger, ByteInput<T>, HalfInput<T>>;
    if (product.tokens > 1 &&
        Matvec<T, Input, Format, kMatvecTokens>::local_bytes(product) <= queue.local_bytes) {
      return launch_matvec<T, Input, Format, kMatvecTokens>(queue, product);
    }
    for (int token = 0; token < product.tokens; ++token) {
      Product one = product;
      one.x = row_at(product.x, token, product.columns);
      one.tokens = 1;
      for (Part& part : one.parts) part.out = row_at(part.out, token, part.out_stride);
      launch_matvec<T, Input, Format, 1>(queue, one);
    }
  });
}

}  // namespace trivet::kernels
