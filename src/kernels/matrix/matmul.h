// The matmul for prompts on matrix units.
//
// Weights go from global memory straight into registers, where they are decoded to F16 and become
// fragments. The sharers of a row take neighbouring chunks, and each multiplication uses a few weights of
// every one of them. That shuffles the columns, which costs nothing: the input is staged in the same order.
#pragma once

#include "kernels/matmul/split_k.h"
#include "kernels/matrix/unit.h"

namespace trivet::kernels {

/// The input passes through local memory a slab of columns at a time.
inline constexpr int kSlabColumns = 4 * kChunk;
inline constexpr int kSlabBytesPerToken = 2 * kSlabColumns;
static_assert(Workspace::kTileColumns % kSlabColumns == 0 && TokenGroups::kAlignment % kBandLines == 0);

/// The staged input's layout: by slab, then by eight tokens, then by band. So any run of a slab's tokens is
/// contiguous.
template <class U>
struct SlabOrder {
  using Layout = typename U::Layout;
  static constexpr int kEightTokensBytes = kBandLines * kSlabBytesPerToken;

  static constexpr int column(int unit, int pair) {
    constexpr int kSteps = kChunk / Layout::kShare;
    const int step = unit / 2;
    const int place = unit % 2 * 8 + 2 * pair;
    const int chunk = step / kSteps * Layout::kSharers + Layout::sharer_at(place);
    return chunk * kChunk + step % kSteps * Layout::kShare + Layout::value_at(place);
  }

  static TRIVET_DEVICE void put(const StagedInput& input, int token, int unit, const Words4& f16s) {
    std::byte* slab = row_at(input.f16s, unit / 16, input.padded_tokens * kSlabBytesPerToken);
    std::byte* band = slab + token / kBandLines * kEightTokensBytes + unit % 16 / 2 * kBandBytes;
    element<Words4>(band + U::Band::offset(token % kBandLines, unit % 2, 0), 0) = f16s;
  }
};

/// Weights 4i to 4i + 3 of a chunk as F16, times kF16WeightScale.
template <Thread T, class Format>
TRIVET_DEVICE Words2 plain_four_f16(typename Format::Decoded weights, int i) {
  if constexpr (std::is_same_v<Format, F16>) {
    return {{weights.word(2 * i), weights.word(2 * i + 1)}};
  } else {
    if constexpr (Quantized<Format>) weights.multiply_by(kF16WeightScale<Format>);
    const Floats4 four = weights.template four<T>(i);
    return {{T::pack_f16(four[0], four[1]), T::pack_f16(four[2], four[3])}};
  }
}

template <class U, class Format>
concept ConvertsCodes = Quantized<Format> && requires(typename Format::Decoded weights) {
  U::four_f16(weights, 0, 1.0F);
};

/// Each sub-group has rows of its own, and all have the same tokens. The next chunks of weights and the next
/// slab of the input wait in registers while the present ones are multiplied.
template <Thread T, class U, class Format>
requires MatrixUnit<U, T>
struct MatrixMatmul {
  using Layout = typename U::Layout;
  /// Float weights leave registers for only one pair of rows.
  static constexpr int kOwnPairs = Quantized<Format> ? U::kMatmul.row_pairs : 1;
  static constexpr int kSubGroups = U::kMatmul.sub_groups;
  static constexpr int kThreads = kSubGroups * T::kLanes;
  static constexpr int kRows = kSubGroups * 2 * kOwnPairs * Layout::kLines;
  /// F32 weights leave registers for only half the tokens, where few lanes share the sums.
  static constexpr int kTokens =
      U::kMatmul.tokens / (std::is_same_v<Format, F32> && Layout::kSharers < 4 ? 2 : 1);
  static constexpr int kGroupsPerUnit = Quantized<Format> ? U::kMatmul.groups_per_unit : 1;
  static constexpr int kSlabBytes = kTokens * kSlabBytesPerToken;
  /// Two slabs, the tokens' scales and a flag.
  static constexpr int kLocalBytes = 2 * kSlabBytes + sizeof(float) * kTokens + sizeof(int);
  static constexpr bool kOverlapsPrevious = true;
  static_assert(Workspace::kTileTokens % kTokens == 0);

  MatmulArgs args;
  StagedInput staged;
  SplitK split;

  TRIVET_DEVICE void operator()(const T& t) const {
    constexpr bool kByWords = requires { T::kChoosesByWords; };
    run_part<Format>(*this, t, kByWords ? args.part_by_words(t.group().y) : args.part_of(t.group().y));
  }

  /// Most of an expert's tiles have few tokens. They get a loop of their own, since a branch within the loop
  /// would keep the compiler from mixing the multiplications with the decoding.
  template <class F>
  TRIVET_DEVICE void run(const T& t, const Part& part) const {
    const TokenTile tokens = args.token_tile(kTokens, t.group().x);
    if (tokens.is_empty()) return t.wait_for_previous();
    AllSums sums{};
    if (U::kMatmul.skips_empty_tiles && Quantized<F> && tokens.end - tokens.first <= kTokens / 2) {
      sum_up<F, kTiles / 2>(t, part, tokens, sums);
    } else {
      sum_up<F, kTiles>(t, part, tokens, sums);
    }
    if (split.add_up<kThreads, Layout::kSharers == 1>(t, sums, reinterpret_cast<int&>(scales(t)[kTokens])))
      store(t, part, tokens, sums);
  }

 private:
  static constexpr int kOwnRows = 2 * kOwnPairs;
  static constexpr int kTiles = kTokens / kTileSide;
  /// In a round, a lane takes one chunk of each of its rows, in kSteps multiplications. A slab has kRounds.
  static constexpr int kRounds = kSlabColumns / kChunk / Layout::kSharers;
  static constexpr int kSteps = kChunk / Layout::kShare;
  static constexpr int kCopies = kSlabBytes / sizeof(Words4) / kThreads;

  /// Plain words, since clang keeps an array of Words4 that is only ever copied in scratch memory.
  using Copies = std::array<uint32_t, 4 * kCopies>;
  /// By tile, and then by row.
  using AllSums = std::array<typename U::Sums, kTiles * kOwnRows>;

  static TRIVET_DEVICE float* scales(const T& t) { return &element<float>(t.local() + 2 * kSlabBytes, 0); }

  TRIVET_DEVICE RowPair pair_of(const T& t, const Part& part, int own) const {
    const int sub_group = (t.group().y - part.first_group) * kSubGroups + t.id() / T::kLanes;
    return RowPair::at<Layout::kLines>(args, sub_group * kOwnPairs + own, Layout::line(t.id()));
  }

  template <class F, int kUsedTiles>
  TRIVET_DEVICE void sum_up(const T& t, const Part& part, const TokenTile& tokens, AllSums& sums) const {
    const auto format = format_for<F>(part.weights.type);
    const int chunks = chunks_in(args.columns);
    const int first = split.bound(t, staged.padded_columns / kSlabColumns, 0);
    const int end = split.bound(t, staged.padded_columns / kSlabColumns, 1);
    // Past the row's end the last chunk is read again, and multiplied by zeros.
    const auto chunk_of = [&](int round) {
      return std::min(round * Layout::kSharers + Layout::sharer(t.id()), chunks - 1);
    };

    std::array<const std::byte*, kOwnRows> rows;
    std::array<typename F::Chunk, kOwnRows> loaded;
#pragma unroll
    for (int row = 0; row < kOwnRows; ++row)
      rows[row] = pair_of(t, part, row / 2).template weights<F>(args, part, row % 2, tokens.matrix);
    const auto load_weights = [&](int round) {
#pragma unroll
      for (int row = 0; row < kOwnRows; ++row)
        loaded[row] = format.template load<Rereading<T>>(rows[row], chunks, chunk_of(round));
    };
    load_weights(first * kRounds);
    t.wait_for_previous();
    if (t.id() < kTokens) scales(t)[t.id()] = staged.scales[tokens.first + t.id()] / kF16WeightScale<F>;
    Copies input;
    load_input(t, tokens, first, input);
    put_input(t, first, input);
    load_input(t, tokens, std::min(first + 1, end - 1), input);

#pragma unroll 1
    for (int round = first * kRounds; round < end * kRounds; ++round) {
      std::array<typename F::Decoded, kOwnRows> weights;
#pragma unroll
      for (int row = 0; row < kOwnRows; ++row)
        weights[row] = format.template decode<T>(loaded[row], chunk_of(round));
      const int slab = round >> std::countr_zero(unsigned{kRounds});
      const int turn = round & (kRounds - 1);
      const std::byte* bands = slab_at(t, slab) + turn * kSteps * kBandBytes;
      if (turn == 0) {
        t.local_barrier();
        put_input(t, slab + 1, input);
        load_input(t, tokens, std::min(slab + 2, end - 1), input);
      }
      multiply<F, 0, kUsedTiles>(t, weights, bands, sums);
      // Any earlier, these scattered loads would delay the first tiles.
      load_weights(round + 1);
      multiply<F, 1, kUsedTiles>(t, weights, bands, sums);
    }
  }

  TRIVET_DEVICE void load_input(const T& t, const TokenTile& tokens, int slab, Copies& input) const {
    const std::byte* source = row_at(staged.f16s, slab, staged.padded_tokens * kSlabBytesPerToken) +
                              tokens.first * kSlabBytesPerToken;
#pragma unroll
    for (int i = 0; i < kCopies; ++i) {
      const auto words = element<Words4>(source, i * kThreads + t.id());
#pragma unroll
      for (int j = 0; j < 4; ++j) input[4 * i + j] = words[j];
    }
  }

  static TRIVET_DEVICE std::byte* slab_at(const T& t, int slab) {
    return t.local() + (slab & 1) * kSlabBytes;
  }

  static TRIVET_DEVICE void put_input(const T& t, int slab, const Copies& input) {
#pragma unroll
    for (int i = 0; i < kCopies; ++i) {
      element<Words4>(slab_at(t, slab), i * kThreads + t.id()) = {
          {input[4 * i], input[4 * i + 1], input[4 * i + 2], input[4 * i + 3]}};
    }
  }

  template <class F>
  static TRIVET_DEVICE typename U::Fragment fragment_of(const T& t, const typename F::Decoded& weights,
                                                        int step) {
    constexpr int kFours = Layout::kShare / 4;
    typename Layout::F16Words f16s;
#pragma unroll
    for (int i = 0; i < kFours; ++i) {
      Words2 four;
      if constexpr (ConvertsCodes<U, F>) {
        four = U::four_f16(weights, step * kFours + i, kF16WeightScale<F>);
      } else {
        four = plain_four_f16<T, F>(weights, step * kFours + i);
      }
      f16s[2 * i] = four[0];
      f16s[2 * i + 1] = four[1];
    }
    return U::fragment(t, f16s);
  }

  /// Multiplies half a round.
  template <class F, int kHalf, int kUsedTiles>
  static TRIVET_DEVICE void multiply(const T& t, const std::array<typename F::Decoded, kOwnRows>& weights,
                                     const std::byte* bands, AllSums& sums) {
    constexpr int kBatch = kSteps / 2;
    constexpr int kStride = SlabOrder<U>::kEightTokensBytes;
    std::array<std::array<typename U::Fragment, kOwnRows>, kBatch> fragments;
#pragma unroll
    for (int i = 0; i < kBatch * kOwnRows; ++i)
      fragments[i / kOwnRows][i % kOwnRows] =
          fragment_of<F>(t, weights[i % kOwnRows], kHalf * kBatch + i / kOwnRows);
#pragma unroll
    for (int i = 0; i < kBatch * kUsedTiles; ++i) {
      const int step = i / kUsedTiles;
      const int tile = i % kUsedTiles;
      const auto input =
          U::load(t, {bands + 2 * tile * kStride + (kHalf * kBatch + step) * kBandBytes, kStride});
#pragma unroll
      for (int row = 0; row < kOwnRows; row += U::kStack)
        U::multiply(t, input, &fragments[step][row], &sums[tile * kOwnRows + row]);
    }
  }

  /// The loop stores the first sums and shifts the others down, so that it needs no run-time index into
  /// registers. Unrolled, it would take Intel's compiler minutes.
  TRIVET_DEVICE void store(const T& t, const Part& part, const TokenTile& tokens, const AllSums& sums) const {
    constexpr int kCount = kTiles * Layout::kShare;
    constexpr int kAtOnce = Layout::kSharers == 1 ? 8 : 16;
#pragma unroll
    for (int pair = 0; pair < kOwnPairs; ++pair) {
      std::array<Floats2, kCount> left;
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const int at = i / Layout::kShare * kOwnRows + 2 * pair;
        left[i] = {{sums[at][i % Layout::kShare], sums[at + 1][i % Layout::kShare]}};
      }
#pragma unroll 1
      for (int first = 0; first < kTokens; first += kAtOnce * Layout::kSharers) {
        const auto offset_of = [&](int i) {
          return first + i / Layout::kShare * kTileSide + Layout::place(t.id(), i % Layout::kShare);
        };
        std::array<Floats2, kAtOnce> values;
#pragma unroll
        for (int i = 0; i < 2 * kAtOnce; ++i)
          values[i / 2][i % 2] = left[i / 2][i % 2] * scales(t)[offset_of(i / 2)];
        pair_of(t, part, pair)
            .template store<T>(
                args, part, values, [&](int i) { return tokens.first + offset_of(i); }, tokens.end);
#pragma unroll
        for (int i = 0; i + kAtOnce < kCount; ++i) left[i] = left[i + kAtOnce];
      }
    }
  }
};

/// For an input that is staged in SlabOrder<U>.
template <Thread T, class U>
void multiply_staged(Queue& queue, const MatmulArgs& whole, const StagedInput& staged,
                     const Workspace& workspace) {
  for_each_format(whole, [&]<class Format>(Format, MatmulArgs args) {
    using Kernel = MatrixMatmul<T, U, Format>;
    const Grid grid = split_k_grid<Kernel>(queue, args);
    T::launch(queue, Kernel{args, staged, {workspace, grid}}, grid, Kernel::kLocalBytes);
  });
}

template <Thread T, class U>
void matrix_matmul(Queue& queue, const MatmulArgs& args, const Workspace& workspace) {
  multiply_staged<T, U>(queue, args, stage_input<T, SlabOrder<U>>(queue, args, workspace), workspace);
}

}  // namespace trivet::kernels
