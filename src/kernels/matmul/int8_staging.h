// The first kernel of an integer matmul: it applies the norm and quantizes the input to 8 bits.
#pragma once

#include "kernels/matmul/staging.h"
#include "kernels/vectors.h"

namespace trivet::kernels {

/// What turns a chunk's codes back into activations.
struct alignas(8) ChunkScale {
  float scale;
  /// The sums of the first and of the last 16 codes, which multiply the offsets of a weight format.
  std::array<int16_t, 2> code_sums;
};

/// An activation is its code, times its chunk's scale, times its token's factor. Columns are filled with
/// zeros to a whole tile. Tokens past the last, or without a source, hold anything.
struct StagedInt8 {
  float* factors;
  std::byte* codes;
  ChunkScale* scales;
  int padded_chunks;

  TRIVET_DEVICE std::byte* codes_of(int token) const { return row_at(codes, token, kChunk * padded_chunks); }
  TRIVET_DEVICE ChunkScale* scales_of(int token) const { return row_at(scales, token, padded_chunks); }
};

/// One work-group per token. Four neighbouring lanes take a chunk, eight values each.
template <Thread T>
struct StageInt8 {
  static constexpr int kThreads = 256;
  static constexpr int kSubGroups = kThreads / T::kLanes;

  const float* x;
  int columns;
  RmsNorm norm;
  StagedInt8 staged;
  const int* sources;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int token = t.group().x;
    const int source = sources != nullptr ? sources[token] : token;
    if (source == TokenGroups::kNoSource) return;
    const float* row = row_at(x, source, columns);
    float squares = 0;
    for (int piece = t.id(); piece < round_up(4 * staged.padded_chunks, T::kLanes); piece += kThreads) {
      Floats8 values = load_eight(row, 8 * piece, columns);
      if (norm.weight != nullptr) {
        const Floats8 weights = load_eight(norm.weight, 8 * piece, columns);
        squares = add_dot<T>(squares, values, values);
#pragma unroll
        for (int i = 0; i < 8; ++i) values[i] *= weights[i];
      }
      put(t, token, piece, values);
    }

    squares = sum_lanes<T::kLanes>(t, squares);
    if (t.id() % T::kLanes == 0) element<float>(t.local(), t.id() / T::kLanes) = squares;
    t.local_barrier();
    if (t.id() != 0) return;
    for (int i = 1; i < kSubGroups; ++i) squares += element<float>(t.local(), i);
    staged.factors[token] = norm.weight != nullptr ? inverse_rms<T>(squares, columns, norm.epsilon) : 1.0F;
  }

 private:
  TRIVET_DEVICE void put(const T& t, int token, int piece, const Floats8& values) const {
    const AbsMax abs_max = abs_max_of_chunk(t, values);
    const Words2 codes = to_int8<T>(values, abs_max.factor_to<T>(127));
    const int own_half = sum_lanes<2>(t, sum_of_bytes<T>(codes));
    const int other_half = swap_lanes(t, own_half, 2);
    if (piece / 4 >= staged.padded_chunks) return;
    element<Words2>(staged.codes_of(token), piece) = codes;
    if (piece % 4 != 0) return;
    staged.scales_of(token)[piece / 4] = {abs_max.value() * (1.0F / 127),
                                          {static_cast<int16_t>(own_half), static_cast<int16_t>(other_half)}};
  }
};

/// Needs less of the workspace than `stage_input` does.
template <Thread T>
StagedInt8 stage_int8(Queue& queue, const MatmulArgs& args, const Workspace& workspace) {
  const size_t tokens = round_up(args.tokens, Workspace::kTileTokens);
  const int chunks = round_up(args.columns, Workspace::kTileColumns) / kChunk;
  std::byte* const codes = workspace.scratch + sizeof(float) * tokens;
  const StagedInt8 staged{reinterpret_cast<float*>(workspace.scratch), codes,
                          reinterpret_cast<ChunkScale*>(codes + tokens * chunks * kChunk), chunks};
  using Kernel = StageInt8<T>;
  T::launch(queue, Kernel{args.x, args.columns, args.norm, staged, args.groups.sources}, {args.tokens},
            Kernel::kSubGroups * sizeof(float));
  return staged;
}

}  // namespace trivet::kernels
