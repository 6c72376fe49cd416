#include "backends/cpu/kernels/attention/query_block.h"

#include <algorithm>
#include <limits>

#include "backends/cpu/kernels/prefetch.h"
#include "backends/cpu/kernels/tiles.h"
#include "backends/cpu/simd/transpose.h"
#include "base/arithmetic.h"
#include "base/search.h"

namespace trivet::cpu {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();

/// Some rows of a decoded tile.
struct TileRows {
  const FloatTile& tile;
  Positions rows;
  const std::byte* upcoming;  ///< the tile to prefetch while this one is used
};

/// sums[query] += x[query][row] * tile[row], over the rows.
template <int kQueries>
[[gnu::flatten, gnu::noinline]] void add_tile_products(const TileRows& source, const TileRow* x,
                                                       TileRow* __restrict sums) {
  constexpr ptrdiff_t kStepBytes = kStripRows * sizeof(uint16_t);
  const int first = source.rows.begin;
  for (int column = 0; column < kTileSide; column += kStripRows) {
    const std::byte* upcoming = source.upcoming + column / kStripRows * kTileSide * kStepBytes;
    const auto entries = [&](int step, int vector) {
      if (vector == 0) prefetch(upcoming + step * kStepBytes);
      return load<Floats>(&source.tile[first + step][column + vector * kLanes]);
    };
    const auto products = float_products<kQueries>(
        source.rows.end - first, entries, [&](int query, int step) { return x[query][first + step]; });
    for_each_sum<kQueries>([&](int query, int vector) {
      float* sum = &sums[query][column + vector * kLanes];
      store(load<Floats>(sum) + products[query][vector], sum);
    });
  }
}

void add_tile_products(const TileRows& source, int queries, const TileRow* x, TileRow* sums) {
  in_tiles<kFloatTileTokens>(queries, [&]<int kQueries>(int query) {
    add_tile_products<kQueries>(source, x + query, sums + query);
  });
}

/// Replaces each vector of a row by `change` of it.
template <class Change>
void update(TileRow& row, const Change& change) {
#pragma GCC unroll 8
  for (int i = 0; i < kTileSide; i += kLanes) store(change(load<Floats>(&row[i])), &row[i]);
}

void transpose_tile(const FloatTile& from, FloatTile& to) {
  for (int row = 0; row < kTileSide; row += kLanes) {
    for (int column = 0; column < kTileSide; column += kLanes) {
      std::array<Floats, kLanes> block;
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) block[i] = load<Floats>(&from[row + i][column]);
      transpose(block);
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) store(block[i], &to[column + i][row]);
    }
  }
}

/// The slots of a page that some positions take.
Positions slots_of(Positions positions, int page) {
  const auto slot = [page](int position) {
    return std::clamp(position - page * kPageTokens, 0, kPageTokens);
  };
  return {slot(positions.begin), slot(positions.end)};
}

}  // namespace

QueryBlock::QueryBlock(const AttentionOp& op, int sequence, int kv_head)
    : sparse_(op.sparse),
      positions_(op.batch.positions),
      keys_(op, CacheRole::Keys, sequence, kv_head),
      values_(op, CacheRole::Values, sequence, kv_head),
      head_size_(op.head_size),
      value_size_(op.value_head_size()),
      key_tiles_(ceil_div(head_size_, kTileSide)),
      value_tiles_(ceil_div(value_size_, kTileSide)),
      score_scale_(op.scale / kCacheScale),
      is_latent_(op.is_latent()) {}

void QueryBlock::put_query(const float* q, int size, int first_tile, int query) {
  for (int i = 0; i < round_up(size, kTileSide); i += kLanes) {
    store(load_up_to(size - i, q + i) * score_scale_,
          &queries_[first_tile + i / kTileSide][query][i % kTileSide]);
  }
}

void QueryBlock::set_latent_query(const float* q) { put_query(q, value_size_, key_tiles_, size_ - 1); }

void QueryBlock::add(const float* q, int token, Positions visible) {
  put_query(q, head_size_, 0, size_);
  for (int tile = 0; tile < value_tiles_; ++tile) outputs_[tile][size_] = {};
  tokens_[size_] = token;
  visible_[size_] = visible;
  // A finite start keeps a query that sees nothing yet from subtracting infinities.
  states_[size_] = {std::numeric_limits<float>::lowest(), 0};
  any_visible_ = {visible_[0].begin, visible.end};
  ++size_;
}

void QueryBlock::attend() {
  const int end_page = ceil_div(any_visible_.end, kPageTokens);
  for (int first = any_visible_.begin / kPageTokens; first < end_page;) {
    // Spans start at fixed pages, whichever queries share the block.
    std::array<int, kSpanPages> pages{};
    int count = 0;
    for (const int end = std::min(round_up(first + 1, kSpanPages), end_page); first < end; ++first) {
      if (is_chosen(first)) pages[count++] = first;
    }
    if (count == 0) continue;
    for (int i = 0; i < count; ++i) score_page(pages[i], scores_[i]);
    for (int query = 0; query < size_; ++query) weigh_scores(query, count);
    for (int i = 0; i < count; ++i) add_page_values(pages[i], scores_[i]);
  }
}

uint32_t QueryBlock::chosen_slots(int query, int page) const {
  const SparsePositions seen(sparse_, tokens_[query], positions_[tokens_[query]]);
  const int first = page * kPageTokens;
  uint32_t slots = 0;
  int index = last_that_holds(0, seen.size(), [&](int count) { return seen(count - 1) < first; });
  for (; index < seen.size() && seen(index) < first + kPageTokens; ++index)
    slots |= 1U << (seen(index) - first);
  return slots;
}

bool QueryBlock::is_chosen(int page) const {
  if (sparse_.chosen == nullptr) return true;
  for (int query = 0; query < size_; ++query) {
    if (is_first_of_token(query) && chosen_slots(query, page) != 0) return true;
  }
  return false;
}

void QueryBlock::write(int query, float* out) const {
  // In sparse attention, a query may have seen nothing.
  const float factor = states_[query].total == 0 ? 0 : 1 / (states_[query].total * kCacheScale);
  for (int i = 0; i < value_size_; i += kLanes) {
    store_up_to(value_size_ - i, load<Floats>(&outputs_[i / kTileSide][query][i % kTileSide]) * factor,
                out + i);
  }
}

/// The latents are cached as values, so their tiles must be transposed to serve as keys.
void QueryBlock::add_latent_scores(int page, Rows& scores) const {
  const int next_page = std::min(page + 1, (any_visible_.end - 1) / kPageTokens);
  alignas(Floats) FloatTile latents;
  alignas(Floats) FloatTile keys;
  for (int tile = 0; tile < value_tiles_; ++tile) {
    values_.decode(page, tile, latents);
    transpose_tile(latents, keys);
    add_tile_products({keys, {0, kTileSide}, values_.address(next_page, tile)}, size_,
                      queries_[key_tiles_ + tile].data(), scores.data());
  }
}

void QueryBlock::score_page(int page, Rows& scores) const {
  std::fill_n(scores.begin(), size_, TileRow{});
  alignas(Floats) FloatTile keys;
  for (int tile = 0; tile < key_tiles_; ++tile) {
    keys_.decode(page, tile, keys);
    add_tile_products({keys, {0, kTileSide}, upcoming(CacheRole::Keys, page, tile)}, size_,
                      queries_[tile].data(), scores.data());
  }
  if (is_latent_) add_latent_scores(page, scores);
  for (int query = 0; query < size_; ++query) {
    const Positions slots = slots_of(visible_[query], page);
    std::fill(scores[query].begin(), scores[query].begin() + slots.begin, kHidden);
    std::fill(scores[query].begin() + slots.end, scores[query].end(), kHidden);
  }
  if (sparse_.chosen == nullptr) return;
  uint32_t chosen = 0;
  for (int query = 0; query < size_; ++query) {
    if (is_first_of_token(query)) chosen = chosen_slots(query, page);
    for (int slot = 0; slot < kPageTokens; ++slot)
      scores[query][slot] = (chosen >> slot & 1) != 0 ? scores[query][slot] : kHidden;
  }
}

/// Turns a query's scores into e^(score - largest), and brings its earlier sums to the new largest score.
void QueryBlock::weigh_scores(int query, int pages) {
  SoftmaxState& state = states_[query];
  Floats peaks = splat(state.largest);
  for (int page = 0; page < pages; ++page) {
    update(scores_[page][query], [&](Floats scores) {
      peaks = maximum(peaks, scores);
      return scores;
    });
  }
  const float largest = largest_lane(peaks);

  Floats totals{};
  for (int page = 0; page < pages; ++page) {
    update(scores_[page][query], [&](Floats scores) {
      const Floats weights = exp_of_negative(scores - largest);
      totals += weights;
      return weights;
    });
  }

  if (largest != state.largest) {
    const Floats decay = exp_of_negative(splat(state.largest - largest));
    for (int tile = 0; tile < value_tiles_; ++tile)
      update(outputs_[tile][query], [&](Floats sums) { return sums * decay; });
    state = {largest, state.total * decay[0]};
  }
  state.total += sum_of_lanes(totals);
}

void QueryBlock::add_page_values(int page, const Rows& weights) {
  // Other slots may hold infinities, which a weight of zero would not cancel.
  const Positions slots = slots_of(any_visible_, page);
  alignas(Floats) FloatTile values;
  for (int tile = 0; tile < value_tiles_; ++tile) {
    values_.decode(page, tile, values);
    add_tile_products({values, slots, upcoming(CacheRole::Values, page, tile)}, size_, weights.data(),
                      outputs_[tile].data());
  }
}

/// The tile to prefetch: the same tile of the page that is read next. A span's keys are read first, and then
/// its values.
const std::byte* QueryBlock::upcoming(CacheRole role, int page, int tile) const {
  const bool reading_keys = role == CacheRole::Keys;
  const bool is_last = (page + 1) * kPageTokens >= any_visible_.end;
  if (!is_last && (page + 1) % kSpanPages != 0)
    return (reading_keys ? keys_ : values_).address(page + 1, tile);
  if (!reading_keys) return keys_.address(is_last ? page : page + 1, std::min(tile, key_tiles_ - 1));
  return values_.address(std::max(page - page % kSpanPages, any_visible_.begin / kPageTokens), tile);
}

}  // namespace trivet::cpu
