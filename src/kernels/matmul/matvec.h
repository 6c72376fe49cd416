// Matrix-vector multiplication for decode, where reading the weights is all the cost.
#pragma once

#include "kernels/matmul/local_input.h"
#include "kernels/matmul/tile.h"

namespace trivet::kernels {

/// The most tokens that Matvec multiplies in one pass over the weights.
inline constexpr int kMatvecTokens = 4;

/// A norm's squares are summed for each run of `lanes` pieces of eight columns, and then over the runs.
constexpr int square_runs(int columns, int lanes) { return ceil_div(4 * chunks_in(columns), lanes); }

/// Each work-group stages the input in local memory, and then streams rows, a pair per sub-group. No sum's
/// order depends on the number or the size of the work-groups.
template <Thread T, class Input, class Format, int kTokens>
struct Matvec {
  static constexpr int kThreads = T::kMatvecThreads;
  static constexpr bool kAnySize = true;
  static constexpr bool kOverlapsPrevious = true;

  MatmulArgs args;
  int threads = kThreads;

  /// The tokens' inputs, and then their squares.
  static size_t local_bytes(const MatmulArgs& args) {
    const size_t squares = args.norm.weight != nullptr ? square_runs(args.columns, T::kLanes) : 0;
    return args.tokens * (Input::bytes(chunks_in(args.columns)) + sizeof(float) * squares);
  }

  TRIVET_DEVICE void operator()(const T& t) const { run_part<Format>(*this, t, args.part_of(t.group().x)); }

  template <class F>
  TRIVET_DEVICE void run(const T& t, const Part& part) const {
    const int chunks = chunks_in(args.columns);
    const int lane = t.id() % T::kLanes;
    const int pairs = pairs_in(args, part);
    const int turn = part.groups * (threads / T::kLanes);
    // Neighbouring pairs go to different work-groups, which balances the last round.
    int pair = t.id() / T::kLanes * part.groups + t.group().x - part.first_group;
    const auto rows_of = [&](int index) {
      const RowPair rows = RowPair::at<1>(args, index, 0);
      return Rows{rows.weights<F>(args, part, 0), rows.weights<F>(args, part, 1)};
    };

    if (t.id() == 0) prefetch_floats<T>(args.norm.weight, args.columns);
    Batch<F> batch(format_for<F>(part.weights.type));
    Rows rows = rows_of(pair);
    if (pair < pairs) batch.load(rows, chunks, lane);

    t.wait_for_previous();
    const float factor = stage_input(t);

    for (; pair < pairs; pair += turn) {
      // Even lanes store a token's first row, and odd lanes its second.
      const int token = lane / 2;
      const int row = args.gated() ? pair : 2 * pair + lane % 2;
      const bool stores = token < tokens() && row < part.weights.rows && !(args.gated() && lane % 2 == 1);
      const float bias = stores ? part.bias_of(row) : 0.0F;
      const float earlier = stores && args.reads_output() ? *part.at(token, row) : 0.0F;

      std::array<Floats2, kTokens> sums{};
      for (int first = 0; first < chunks;) {
        multiply(t, batch, first + lane, sums);
        first += Batch<F>::kCount * T::kLanes;
        if (first >= chunks) rows = rows_of(pair + turn);
        if (first < chunks || pair + turn < pairs)
          batch.load(rows, chunks, (first < chunks ? first : 0) + lane);
      }
      const float value = factor * own_sum(t, sums);
      const float neighbour = swap_lanes(t, value, 1);
      if (!stores) continue;
      if (args.gated()) {
        *part.at(token, row) = args.gate().apply<T>(value) * neighbour;
      } else {
        *part.at(token, row) = args.epilogue == Epilogue::Multiply ? earlier * args.up_clamp().apply(value)
                                                                   : value + bias + earlier;
      }
    }
  }

  static constexpr int pairs_in(const MatmulArgs& args, const Part& part) {
    return args.gated() ? part.weights.rows : ceil_div(part.weights.rows, 2);
  }

 private:
  using Rows = std::array<const std::byte*, 2>;

  /// The chunks that a lane has in flight.
  template <class F>
  struct Batch {
    static constexpr int kCount = std::clamp(load_registers<T>(kTokens > 1) / (2 * F::kRegisters), 1, 4);

    F format;
    std::array<std::array<typename F::Chunk, 2>, kCount> slots;

    TRIVET_DEVICE explicit Batch(F own_format) : format(own_format) {}

    TRIVET_DEVICE void load(const Rows& rows, int chunks, int first) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const int index = first + i * T::kLanes;
        if (index < chunks)
          slots[i] = {format.template load<T>(rows[0], chunks, index),
                      format.template load<T>(rows[1], chunks, index)};
      }
    }
  };

  constexpr int tokens() const { return kTokens == 1 ? 1 : args.tokens; }

  TRIVET_DEVICE Input input(const T& t, int token) const {
    const int chunks = chunks_in(args.columns);
    return {t.local() + token * Input::bytes(chunks), chunks};
  }

  TRIVET_DEVICE float& run_squares(const T& t, int token, int run) const {
    return element<float>(input(t, tokens()).memory, token * square_runs(args.columns, T::kLanes) + run);
  }

  /// Stages x times the norm's weight. Returns the RMS factor of the token that this lane stores.
  TRIVET_DEVICE float stage_input(const T& t) const {
    const int columns = args.columns;
    const int pieces = square_runs(columns, T::kLanes) * T::kLanes;
    const float* weight = args.norm.weight;
    for (int token = 0; token < tokens(); ++token) {
      const float* x = row_at(args.x, token, columns);
      Floats8 next = load_eight(x, 8 * t.id(), columns);
      for (int piece = t.id(); piece < pieces; piece += threads) {
        Floats8 values = next;
        float squares = 0;
        if (weight != nullptr) {
          const Floats8 weights = load_eight(weight, 8 * piece, columns);
#pragma unroll
          for (int i = 0; i < 8; ++i) {
            squares = T::fma(values[i], values[i], squares);
            values[i] *= weights[i];
          }
        }
        if (piece + threads < pieces) next = load_eight(x, 8 * (piece + threads), columns);
        input(t, token).put(t, piece, values);
        if (weight == nullptr) continue;
        squares = sum_lanes<T::kLanes>(t, squares);
        if (t.id() % T::kLanes == 0) run_squares(t, token, piece / T::kLanes) = squares;
      }
    }
    t.local_barrier();
    return weight != nullptr ? inverse_rms<T>(own_squares(t), columns, args.norm.epsilon) : 1.0F;
  }

  /// Lanes 2i and 2i + 1 get the sum of token i's squares.
  TRIVET_DEVICE float own_squares(const T& t) const {
    const int lane = t.id() % T::kLanes;
    float own = 0;
#pragma unroll 1
    for (int token = 0; token < tokens(); ++token) {
      float sum = 0;
#pragma unroll 1
      for (int run = lane; run < square_runs(args.columns, T::kLanes); run += T::kLanes)
        sum += run_squares(t, token, run);
      sum = sum_lanes<T::kLanes>(t, sum);
      if (token <= lane / 2) own = sum;
    }
    return own;
  }

  template <class F>
  TRIVET_DEVICE void multiply(const T& t, const Batch<F>& batch, int first,
                              std::array<Floats2, kTokens>& sums) const {
#pragma unroll
    for (int i = 0; i < Batch<F>::kCount; ++i) {
      const int index = first + i * T::kLanes;
      if (index >= chunks_in(args.columns)) break;
      // All of a lane's chunks have the same index in their blocks, so the compiler can hoist what depends on
      // it.
      const int place = t.id() % 8;
      // Decoding both rows first takes fewer registers than keeping all tokens' inputs would.
      const auto first_row = batch.format.template decode<T>(batch.slots[i][0], place);
      const auto second_row = batch.format.template decode<T>(batch.slots[i][1], place);
#pragma unroll
      for (int token = 0; token < kTokens; ++token) {
        if (token >= tokens()) continue;
        sums[token][0] += input(t, token).dot(first_row, index);
        sums[token][1] += input(t, token).dot(second_row, index);
      }
    }
  }

  /// Lane 2i + r gets the sub-group's total for token i and row r.
  static TRIVET_DEVICE float own_sum(const T& t, const std::array<Floats2, kTokens>& sums) {
    const bool odd = t.id() % 2 == 1;
    float own = 0;
#pragma unroll
    for (int token = 0; token < kTokens; ++token) {
      // A choice between two elements would become a run-time index, and put the array into scratch memory.
      const float first = sums[token][0];
      const float second = sums[token][1];
      float sum = odd ? second : first;
      float sent = odd ? first : second;
#pragma unroll
      for (int mask = 1; mask < T::kLanes; mask *= 2) {
        sum += swap_lanes(t, sent, mask);
        sent = sum;
      }
      if (kTokens == 1 || t.id() % T::kLanes / 2 == token) own = sum;
    }
    return own;
  }
};

enum class Arithmetic : uint8_t { Integer, Float };

/// Float formats always take float arithmetic.
template <Thread T, Arithmetic kArithmetic, class Format>
using InputFor =
    std::conditional_t<kArithmetic == Arithmetic::Integer && Quantized<Format>, Int8Input<T>, F16Input<T>>;

/// The most work-groups of a launch: as many as its shape says, if the cores have local memory for them.
inline int most_groups(const Queue& queue, size_t local_bytes) {
  constexpr size_t kGranule = 8 << 10;  // Intel's driver rounds local memory up to about this
  const auto fitting = static_cast<int>(queue.cores.local_bytes / round_up(local_bytes, kGranule));
  return queue.cores.count * std::clamp(fitting, 1, queue.shape.groups_per_core);
}

/// How many work-groups are useful for `pairs` pairs of rows. Each stages the whole input, so a core gets a
/// second one only if all sub-groups then have a pair.
inline int useful_groups(const Queue& queue, int pairs, int sub_groups) {
  return std::max(ceil_div(pairs, sub_groups), std::min(queue.cores.count, ceil_div(pairs, 4)));
}

template <Thread T, class Input, class Format, int kTokens>
void launch_matvec(Queue& queue, MatmulArgs args) {
  using Kernel = Matvec<T, Input, Format, kTokens>;
  const int threads = std::min(queue.shape.threads, T::template most_threads<Kernel>(queue));
  const size_t local_bytes = Kernel::local_bytes(args);
  const auto bytes_of = [&](const Part& part) {
    return row_bytes(part.weights.type, args.columns) * part.weights.rows;
  };
  size_t total = 0;
  int pairs = 0;
  for (int i = 0; i < args.part_count; ++i) {
    total += bytes_of(args.parts[i]);
    pairs += Kernel::pairs_in(args, args.parts[i]);
  }
  const int wanted =
      std::min(most_groups(queue, local_bytes), useful_groups(queue, pairs, threads / T::kLanes));
  const int groups = args.assign_groups(
      [&](const Part& part) { return std::max(1, static_cast<int>(wanted * bytes_of(part) / total)); });
  T::launch(queue, Kernel{args, threads}, {groups}, local_bytes, threads);
}

/// Whether one token's input of `chunks` chunks fits into local memory, in either form.
inline bool input_fits(const Queue& queue, int chunks, size_t more_bytes = 0) {
  constexpr size_t kSpare = 1024;  // for a kernel's sums
  return kSpare + more_bytes + f16_input_bytes(chunks) <= queue.local_bytes;
}

inline bool suits_matvec(const Queue& queue, const MatmulArgs& args) {
  constexpr int kFewestLanes = 8;
  const int squares = args.norm.weight != nullptr ? square_runs(args.columns, kFewestLanes) : 0;
  return args.tokens <= kMatvecTokens && input_fits(queue, chunks_in(args.columns), sizeof(float) * squares);
}

template <Thread T, Arithmetic kArithmetic>
void matvec(Queue& queue, const MatmulArgs& whole) {
  for_each_format(whole, [&]<class Format>(Format, const MatmulArgs& args) {
    using Input = InputFor<T, kArithmetic, Format>;
    // On Intel, a pair of F32 chunks leaves a lane no registers for several tokens.
    if constexpr (!Rare<Format> && (T::kLanes > 16 || Format::kRegisters <= 16)) {
      if (args.tokens > 1 &&
          Matvec<T, Input, Format, kMatvecTokens>::local_bytes(args) <= queue.local_bytes) {
        return launch_matvec<T, Input, Format, kMatvecTokens>(queue, args);
      }
    }
    for (int token = 0; token < args.tokens; ++token) {
      MatmulArgs one = args;
      one.x = row_at(args.x, token, args.columns);
      one.tokens = 1;
      for (Part& part : one.parts) part.out = row_at(part.out, token, part.out_stride);
      launch_matvec<T, Input, Format, 1>(queue, one);
    }
  });
}

}  // namespace trivet::kernels
