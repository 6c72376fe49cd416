// The matmul for prompts in f32 arithmetic, for float formats and for devices without a packed dot product.
#pragma once

#include "kernels/matmul/tile.h"

namespace trivet::kernels {

/// A work-group multiplies 128 rows by 64 tokens, one chunk of columns at a time, through local memory.
/// A thread sums four pairs of rows for eight tokens.
template <Thread T, class Format>
struct FloatMatmul {
  static constexpr int kThreads = 128;
  static constexpr int kRows = 128;
  static constexpr int kTokens = 64;
  static constexpr int kPairs = kRows / 2;
  static constexpr int kLocalBytes = sizeof(float) * kChunk * (kRows + kTokens);

  using Sums = std::array<std::array<Floats2, 8>, 4>;

  MatmulArgs args;
  StagedInput staged;

  TRIVET_DEVICE void operator()(const T& t) const { run_part<Format>(*this, t, args.part_of(t.group().x)); }

  template <class F>
  TRIVET_DEVICE void run(const T& t, const Part& part) const {
    const auto format = format_for<F>(part.weights.type);
    const TokenTile tokens = args.token_tile(kTokens, t.group().y);
    if (tokens.is_empty()) return;
    const int tile = t.group().x - part.first_group;
    const int chunks = chunks_in(args.columns);
    const RowPair loaded = RowPair::at<kPairs>(args, tile, t.id() % kPairs);
    const std::byte* row = loaded.weights<F>(args, part, t.id() / kPairs, tokens.matrix);
    const int first_pair = t.id() % 16 * 4;
    const int first_token = t.id() / 16 * 8;
    const bool has_tokens = tokens.first + first_token < tokens.end;

    Sums sums{};
    for (int index = 0; index < chunks; ++index) {
      const auto chunk = format.template load<T>(row, chunks, index);
      t.local_barrier();
      put_weights(t, format.template decode<T>(chunk, index));
      put_input(t, tokens, index);
      t.local_barrier();
      if (has_tokens) multiply(t, first_pair, first_token, sums);
    }

    const auto token_of = [&](int i) { return tokens.first + first_token + i; };
#pragma unroll
    for (int pair = 0; pair < 4; ++pair) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const float scale = staged.scales[std::min(token_of(i), tokens.end - 1)];
        sums[pair][i] = {{sums[pair][i][0] * scale, sums[pair][i][1] * scale}};
      }
      RowPair::at<kPairs>(args, tile, first_pair + pair)
          .template store<T>(args, part, sums[pair], token_of, tokens.end);
    }
  }

 private:
  /// A column holds the pairs' first rows, then their second rows.
  static TRIVET_DEVICE float* weight_tile(const T& t, int column) {
    return &element<float>(t.local(), column * kRows);
  }
  static TRIVET_DEVICE float* input_tile(const T& t, int column) {
    return weight_tile(t, kChunk) + column * kTokens;
  }

  template <class Decoded>
  static TRIVET_DEVICE void put_weights(const T& t, const Decoded& weights) {
#pragma unroll
    for (int word = 0; word < 8; ++word) {
      const Floats4 four = weights.template four<T>(word);
#pragma unroll
      for (int i = 0; i < 4; ++i) weight_tile(t, 4 * word + i)[t.id()] = four[i];
    }
  }

  TRIVET_DEVICE void put_input(const T& t, const TokenTile& tokens, int chunk) const {
    const int token = std::min(tokens.first + t.id() % kTokens, tokens.end - 1);
    const std::byte* row = row_at(staged.f16s, token, 2 * staged.padded_columns);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int unit = t.id() / kTokens * 2 + half;
      const auto f16s = element<Words4>(row, 4 * chunk + unit);
      const Floats8 values = unpack_f16<T>(f16s);
#pragma unroll
      for (int i = 0; i < 8; ++i) input_tile(t, 8 * unit + i)[t.id() % kTokens] = values[i];
    }
  }

  static TRIVET_DEVICE void multiply(const T& t, int first_pair, int first_token, Sums& sums) {
#pragma unroll 2
    for (int column = 0; column < kChunk; ++column) {
      const auto first = *reinterpret_cast<const Floats4*>(weight_tile(t, column) + first_pair);
      const auto second = *reinterpret_cast<const Floats4*>(weight_tile(t, column) + kPairs + first_pair);
      const Floats8 input = load_eight(input_tile(t, column) + first_token, 0, 8);
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          sums[pair][i][0] = T::fma(first[pair], input[i], sums[pair][i][0]);
          sums[pair][i][1] = T::fma(second[pair], input[i], sums[pair][i][1]);
        }
      }
    }
  }
};

/// For an input that is staged in RowOrder.
template <Thread T, class Format>
void launch_float_matmul(Queue& queue, MatmulArgs args, const StagedInput& staged) {
  using Kernel = FloatMatmul<T, Format>;
  const int row_tiles = assign_row_tiles(args, Kernel::kRows);
  T::launch(queue, Kernel{args, staged}, {row_tiles, args.token_tiles(Kernel::kTokens)}, Kernel::kLocalBytes);
}

template <Thread T>
void float_matmul(Queue& queue, const MatmulArgs& whole, const Workspace& workspace) {
  const StagedInput staged = stage_input<T, RowOrder>(queue, whole, workspace);
  for_each_format(whole, [&]<class Format>(Format, const MatmulArgs& args) {
    launch_float_matmul<T, Format>(queue, args, staged);
  });
}

}  // namespace trivet::kernels
