// The matmul for prompts on devices without matrix units: packed 8-bit dot products of quantized weights'
// codes with quantized activations.
#pragma once

#include <optional>

#include "kernels/matmul/float_matmul.h"
#include "kernels/matmul/int8_staging.h"
#include "kernels/matmul/split_k.h"

namespace trivet::kernels {

/// A work-group multiplies 128 rows by 64 tokens, a slab of two chunks at a time. While one slab is read from
/// local memory, the next is loaded into registers.
///
/// A thread sums two pairs of rows for every eighth token. So a tile with few tokens, as most of an expert's
/// are, takes less time and still occupies all threads.
template <Thread T, class Format>
struct IntegerMatmul {
  static constexpr int kThreads = 256;
  static constexpr int kRows = 128;
  static constexpr int kOwnTokens = 8;
  static constexpr int kTokens = 8 * kOwnTokens;
  static constexpr int kGroupsPerUnit = 2;
  static constexpr int kMostRegisters = 128;

  MatmulArgs args;
  StagedInt8 staged;
  SplitK split;

 private:
  static constexpr int kPairs = kRows / 2;
  static constexpr int kOwnRows = 4;
  /// The threads that have the same tokens, and together cover all rows.
  static constexpr int kLaneGroup = kRows / kOwnRows;
  static constexpr int kTokenStride = kThreads / kLaneGroup;
  /// How many of a thread's tokens share one bounds check, and so overlap their loads. Other widths lack the
  /// registers.
  static constexpr int kPerBranch = T::kLanes == 32 ? 2 : 1;
  static constexpr int kCopies = kTokens * 4 / kThreads;
  static constexpr bool kFourFactors = Format::Decoded::kHasTwoScales && Format::Decoded::kHasOffset;

  /// Of a chunk of weights: its one or two scales, and then as many offsets if it has any.
  /// Of a chunk of activations: its scale, and then its codes' sum, or a sum for each 16 codes.
  using Factors = Pack<float, kFourFactors ? 4 : 2>;

  struct Slab {
    /// By half of a chunk. The padding puts the two chunks of a row into different banks.
    std::array<std::array<Words4, kRows + 2>, 4> weights;
    std::array<std::array<Factors, kRows>, 2> weight_factors;
    std::array<std::array<Words4, 4>, kTokens> input;
    std::array<std::array<Factors, 2>, kTokens> input_factors;
  };

  struct Memory {
    std::array<Slab, 2> slabs;
    int flag;
  };

  /// A thread's part of the next slab's activations.
  struct LoadedInput {
    std::array<Words4, kCopies> codes;
    std::array<ChunkScale, kCopies> scales;
  };

  using Sums = std::array<Pack<float, kOwnRows>, kOwnTokens>;

 public:
  static constexpr int kLocalBytes = sizeof(Memory);

  TRIVET_DEVICE void operator()(const T& t) const { run_part<Format>(*this, t, args.part_of(t.group().y)); }

  template <class F>
  TRIVET_DEVICE void run(const T& t, const Part& part) const {
    const auto format = format_for<F>(part.weights.type);
    const TokenTile tokens = args.token_tile(kTokens, t.group().x);
    if (tokens.is_empty()) return;
    const int tile = t.group().y - part.first_group;
    const int chunks = chunks_in(args.columns);
    const int first = split.bound(t, ceil_div(chunks, 2), 0);
    const int end = split.bound(t, ceil_div(chunks, 2), 1);
    const std::byte* row = RowPair::at<kPairs>(args, tile, t.id() / 2 % kPairs)
                               .template weights<F>(args, part, t.id() / 2 / kPairs, tokens.matrix);
    // Past the row's end the last chunk is read again, and multiplied by zeros.
    const auto chunk_of = [&](int slab) { return std::min(2 * slab + t.id() % 2, chunks - 1); };
    auto& memory = element<Memory>(t.local(), 0);

    auto weights = format.template load<Rereading<T>>(row, chunks, chunk_of(first));
    LoadedInput input = load_input(t, tokens, first);
    Sums sums{};
#pragma unroll 1
    for (int index = first; index < end; ++index) {
      Slab& slab = memory.slabs[index & 1];
      put_weights(t, format.template decode<T>(weights, chunk_of(index)), slab);
      put_input(t, input, slab);
      t.local_barrier();
      const int next = std::min(index + 1, end - 1);
      weights = format.template load<Rereading<T>>(row, chunks, chunk_of(next));
      input = load_input(t, tokens, next);
#pragma unroll 1
      for (int chunk = 0; chunk < 2; ++chunk)
        multiply<typename F::Decoded>(t, slab, chunk, tokens.end - tokens.first, sums);
    }
    if (split.add_up<kThreads>(t, sums, memory.flag)) store(t, part, tile, tokens, sums);
  }

 private:
  TRIVET_DEVICE LoadedInput load_input(const T& t, const TokenTile& tokens, int slab) const {
    LoadedInput input;
#pragma unroll
    for (int i = 0; i < kCopies; ++i) {
      const int token = std::min(tokens.first + (i * kThreads + t.id()) / 4, tokens.end - 1);
      input.codes[i] = element<Words4>(staged.codes_of(token), 4 * slab + t.id() % 4);
      input.scales[i] = staged.scales_of(token)[2 * slab + t.id() % 4 / 2];
    }
    return input;
  }

  static TRIVET_DEVICE void put_input(const T& t, const LoadedInput& input, Slab& slab) {
#pragma unroll
    for (int i = 0; i < kCopies; ++i) {
      const int token = (i * kThreads + t.id()) / 4;
      slab.input[token][t.id() % 4] = input.codes[i];
      const float scale = input.scales[i].scale;
      const auto low = static_cast<float>(input.scales[i].code_sums[0]);
      const auto high = static_cast<float>(input.scales[i].code_sums[1]);
      Factors factors{{scale, low + high}};
      if constexpr (kFourFactors) factors = {{scale, low, high}};
      if (t.id() % 2 == 0) slab.input_factors[token][t.id() % 4 / 2] = factors;
    }
  }

  template <class Decoded>
  static TRIVET_DEVICE void put_weights(const T& t, const Decoded& weights, Slab& slab) {
    const int row = t.id() / 2;
    const int chunk = t.id() % 2;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      slab.weights[2 * chunk + half][row] = {{weights.words[4 * half], weights.words[4 * half + 1],
                                              weights.words[4 * half + 2], weights.words[4 * half + 3]}};
    }
    Factors factors{};
#pragma unroll
    for (int group = 0; group < Decoded::kGroups; ++group) {
      factors[group] = weights.scales[group];
      if constexpr (Decoded::kHasOffset) factors[Decoded::kGroups + group] = weights.offsets[group];
    }
    slab.weight_factors[chunk][row] = factors;
  }

  template <class Decoded>
  static TRIVET_DEVICE void multiply(const T& t, const Slab& slab, int chunk, int tokens, Sums& sums) {
    std::array<std::array<Words4, 2>, kOwnRows> weights;
    std::array<Factors, kOwnRows> weight_factors;
#pragma unroll
    for (int own = 0; own < kOwnRows; ++own) {
      const int row = own * kLaneGroup + t.id() % kLaneGroup;
      weights[own] = {slab.weights[2 * chunk][row], slab.weights[2 * chunk + 1][row]};
      weight_factors[own] = slab.weight_factors[chunk][row];
    }
#pragma unroll
    for (int i = 0; i < kOwnTokens; ++i) {
      // With `break`, clang moves all the loads before the first dot product, and runs out of registers.
      if (i / kPerBranch * kPerBranch * kTokenStride >= tokens) continue;
      const int token = i * kTokenStride + t.id() / kLaneGroup;
      const std::array<Words4, 2> input{slab.input[token][2 * chunk], slab.input[token][2 * chunk + 1]};
      const Factors factors = slab.input_factors[token][chunk];
#pragma unroll
      for (int own = 0; own < kOwnRows; ++own) {
        const float term = dot<Decoded>(weights[own], weight_factors[own], input, factors);
        sums[i][own] = T::fma(factors[0], term, sums[i][own]);
      }
    }
  }

  /// A chunk of weights times the codes of a chunk of activations.
  template <class Decoded>
  static TRIVET_DEVICE float dot(const std::array<Words4, 2>& weights, const Factors& weight_factors,
                                 const std::array<Words4, 2>& input, const Factors& input_factors) {
    constexpr int kGroups = Decoded::kGroups;
    std::array<int, kGroups> products{};
#pragma unroll
    for (int i = 0; i < 8; ++i)
      products[i / 4 % kGroups] =
          T::dot4(weights[i / 4][i % 4], input[i / 4][i % 4], products[i / 4 % kGroups]);
    float sum = weight_factors[0] * static_cast<float>(products[0]);
    if constexpr (kGroups == 2) sum = T::fma(weight_factors[1], static_cast<float>(products[1]), sum);
    if constexpr (Decoded::kHasOffset) {
#pragma unroll
      for (int group = 0; group < kGroups; ++group)
        sum = T::fma(weight_factors[kGroups + group], input_factors[1 + group], sum);
    }
    return sum;
  }

  /// A thread's rows 0 and 2 are one pair, and its rows 1 and 3 the other.
  TRIVET_DEVICE void store(const T& t, const Part& part, int tile, const TokenTile& tokens,
                           const Sums& sums) const {
    const auto token_of = [&](int i) { return tokens.first + i * kTokenStride + t.id() / kLaneGroup; };
#pragma unroll
    for (int pair = 0; pair < 2; ++pair) {
      std::array<Floats2, kOwnTokens> values;
#pragma unroll
      for (int i = 0; i < kOwnTokens; ++i) {
        const float factor = staged.factors[std::min(token_of(i), tokens.end - 1)];
        values[i] = {{sums[i][pair] * factor, sums[i][2 + pair] * factor}};
      }
      RowPair::at<kPairs>(args, tile, pair * kLaneGroup + t.id() % kLaneGroup)
          .template store<T>(args, part, values, token_of, tokens.end);
    }
  }
};

/// Matrices in float formats take the f32 kernel.
template <Thread T>
void integer_matmul(Queue& queue, const MatmulArgs& whole, const Workspace& workspace) {
  // The 8-bit and the F16 input share one buffer, so staging one invalidates the other.
  std::optional<StagedInt8> bytes;
  for_each_format(whole, [&]<class Format>(Format, MatmulArgs args) {
    if constexpr (Quantized<Format>) {
      using Kernel = IntegerMatmul<T, Format>;
      if (!bytes) bytes = stage_int8<T>(queue, whole, workspace);
      const Grid grid = split_k_grid<Kernel>(queue, args);
      T::launch(queue, Kernel{args, *bytes, {workspace, grid}}, grid, Kernel::kLocalBytes);
    } else {
      bytes.reset();
      launch_float_matmul<T, Format>(queue, args, stage_input<T, RowOrder>(queue, whole, workspace));
    }
  });
}

}  // namespace trivet::kernels
