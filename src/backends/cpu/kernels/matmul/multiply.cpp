#include "backends/cpu/kernels/matmul/multiply.h"

#include <algorithm>

#include "backends/cpu/formats/all.h"
#include "backends/cpu/formats/expanded.h"
#include "backends/cpu/kernels/prefetch.h"

namespace trivet::cpu {
namespace {

/// Up to this many tokens a matmul is memory-bound, and each strip is best read from end to end.
constexpr int kFewTokens = 16;

/// Whether a kernel reads packed weights from memory, or expanded ones from the cache. In the second case it
/// prefetches some of the next weights for every 32 columns, so that they arrive while it computes.
enum class Source : uint8_t { Memory, Cache };

/// Adds the products of one chunk of a strip.
template <Quantized Format, int kTokens, Source kSource>
[[gnu::flatten, gnu::noinline]] void add_chunk(const std::byte* weights, int columns, const RoundedChunk* x,
                                               StripSums* __restrict sums,
                                               Lookahead* __restrict ahead = nullptr) {
  constexpr int kGroups = Format::kWeights / Format::kCoding.group;
  constexpr ptrdiff_t kBlockBytes = strip_bytes<Format>(Format::kWeights);
  constexpr int kInputGroups = Format::kWeights / RoundedGroup::kColumns;
  // For a block that fills the chunk, a constant end makes every offset into `x` a constant.
  const ptrdiff_t end = Format::kWeights == kChunkColumns ? kInputGroups : columns / RoundedGroup::kColumns;
  for (ptrdiff_t first = 0; first < end; first += kInputGroups, weights += kBlockBytes) {
    if constexpr (kSource == Source::Cache) ahead->prefetch_share();
    const std::array block{Format(weights, 0), Format(weights, 1)};
#pragma GCC unroll 16
    for (int group = 0; group < kGroups; ++group) {
      if constexpr (kSource == Source::Memory) prefetch_share<kBlockBytes, kGroups>(weights, group);
      add_group_products<kTokens>(block, group, x, first + group * kInputGroups / kGroups, sums);
    }
  }
}

template <class Format, int kTokens, Source kSource>
[[gnu::flatten, gnu::noinline]] void add_chunk(const std::byte* weights, int columns, const FloatChunk* x,
                                               StripSums* __restrict sums,
                                               Lookahead* __restrict ahead = nullptr) {
  // Short dependency chains overlap in the processor, and accumulate less rounding error.
  constexpr int kChain = 32;
  for (int column = 0; column < columns; column += kChain, weights += strip_bytes<Format>(kChain)) {
    if constexpr (kSource == Source::Memory) prefetch_share<strip_bytes<Format>(kChain), 1>(weights, 0);
    if constexpr (kSource == Source::Cache) ahead->prefetch_share();
    const auto products = float_products<kTokens>(
        std::min(kChain, columns - column),
        [&](int step, int vector) { return Format(weights + strip_bytes<Format>(step), vector).weight(); },
        [&](int token, int step) { return x[token][column + step]; });
    for_each_sum<kTokens>([&](int token, int vector) { sums[token][vector] += products[token][vector]; });
  }
}

template <class Format>
[[gnu::flatten, gnu::noinline]] void expand_chunk(const std::byte* __restrict weights, int columns,
                                                  std::byte* __restrict expanded) {
  constexpr ptrdiff_t kBlockBytes = strip_bytes<Format>(Format::kWeights);
  for (int column = 0; column < columns; column += Format::kWeights, weights += kBlockBytes) {
    for (int vector = 0; vector < kStripVectors; ++vector) {
      expand_block(Format(weights, vector), vector, expanded + strip_bytes<Expanded<Format>>(column));
    }
  }
}

template <class Format, class Chunk>
void add_chunk_for_tokens(const std::byte* weights, int columns, const Chunk* x, int tokens,
                          StripSums* sums) {
  if constexpr (!AlwaysExpanded<Format>) {
    if (tokens == 1) return add_chunk<Format, 1, Source::Memory>(weights, columns, x, sums);
  }

  alignas(Floats) std::array<std::byte, strip_bytes<Expanded<Format>>(kChunkColumns)> expanded;
  expand_chunk<Format>(weights, columns, expanded.data());
  constexpr int kTileTokens = Quantized<Format> ? kIntegerTileTokens : kFloatTileTokens;
  Lookahead ahead(weights, strip_bytes<Format>(columns),
                  ceil_div(columns, 32) * ceil_div(tokens, kTileTokens));
  in_tiles<kTileTokens>(tokens, [&]<int kTokens>(int token) {
    add_chunk<Expanded<Format>, kTokens, Source::Cache>(expanded.data(), columns, x + token, sums + token,
                                                        &ahead);
  });
}

template <class Format>
void add_patch(const Matrix& weights, const MatmulInput& x, const Patch& patch, PatchSums& sums) {
  const auto add = [&](int strip, int column) {
    const std::byte* chunk = weights.data +
                             (patch.first_strip + strip) * strip_bytes<Format>(weights.columns) +
                             strip_bytes<Format>(column);
    const int columns = std::min(kChunkColumns, weights.columns - column);
    add_chunk_for_tokens<Format>(chunk, columns, x.chunks<Quantized<Format>>(column, patch.first_token),
                                 patch.tokens, sums[strip].data());
  };
  const int together = patch.tokens <= kFewTokens ? 1 : patch.strips;
  for (int first = 0; first < patch.strips; first += together) {
    for (int column = 0; column < weights.columns; column += kChunkColumns) {
      for (int strip = first; strip < first + together; ++strip) add(strip, column);
    }
  }
}

}  // namespace

void multiply(const Matrix& weights, const MatmulInput& x, const Patch& patch, PatchSums& sums) {
  for (int strip = 0; strip < patch.strips; ++strip)
    std::fill_n(sums[strip].begin(), patch.tokens, StripSums{});
  Formats::visit(weights.type, [&]<class Format>() { add_patch<Format>(weights, x, patch, sums); });
}

}  // namespace trivet::cpu
