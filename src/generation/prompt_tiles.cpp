#include "generation/prompt_tiles.h"

#include <algorithm>
#include <climits>

namespace trivet {
namespace {

void write_tile_keys(const TileSpan& tile, Token* out) {
  const TiledImage::Digest& digest = tile.image->digest();
  // 30 bits of each word, below kNoToken.
  for (int i = 0; i < tile.size(); ++i)
    out[i] = kNoToken - 1 - static_cast<Token>(digest.at(i % digest.size()) >> 2);
}

}  // namespace

std::span<const Token> PromptTiles::keyed(std::span<const Token> tokens, std::vector<Token>& storage) const {
  if (spans_.empty()) return tokens;
  storage.assign(tokens.begin(), tokens.end());
  for (const TileSpan& tile : spans_) write_tile_keys(tile, &storage[tile.start]);
  return storage;
}

int PromptTiles::first_start() const { return spans_.empty() ? INT_MAX : spans_.front().start; }

int PromptTiles::rope_shift(int size) const {
  int shift = 0;
  for (const TileSpan& tile : spans_) {
    if (tile.has_grid_positions && tile.end() <= size)
      shift += std::max(tile.grid.width, tile.grid.height) - tile.size();
  }
  return shift;
}

const TileSpan* PromptTiles::tile_from(int position) const {
  const auto found = std::ranges::upper_bound(spans_, position, {}, &TileSpan::end);
  return found != spans_.end() ? &*found : nullptr;
}

int PromptTiles::next_break(int size) const {
  const TileSpan* tile = tile_from(size);
  return tile != nullptr && tile->is_bidirectional && tile->start < size ? tile->end() : size;
}

int PromptTiles::run_size(int start, int wanted) const {
  const TileSpan* tile = tile_from(start);
  if (tile == nullptr) return wanted;
  const int boundary = start < tile->start ? tile->start : tile->end();
  return next_break(std::min(start + wanted, boundary)) - start;
}

void PromptTiles::encode(const TileSpan& tile, Engine& engine) {
  encoded_ = nullptr;
  rows_ = engine.encode_tile(tile.image->tiles()[tile.tile]);
  keys_.resize(tile.size());
  write_tile_keys(tile, keys_.data());
  const int origin = tile.start + rope_shift(tile.start);
  times_.assign(tile.size(), origin);
  grid_rows_ = grid_columns_ = times_;
  for (int i = 0; i < tile.size(); ++i) {
    grid_rows_[i] += i / tile.grid.width;
    grid_columns_[i] += i % tile.grid.width;
  }
  encoded_ = &tile;
}

void PromptTiles::complete(TokenRun& run, Engine& engine) {
  const int start = run.sequence->size();
  run.sequence->set_rope_shift(rope_shift(start));
  const TileSpan* tile = tile_from(start);
  if (tile == nullptr || start < tile->start) {
    encoded_ = nullptr;
    rows_ = std::vector<float>();
    return;
  }
  if (tile != encoded_) encode(*tile, engine);
  // A run may start within a bidirectional tile, after a cached prefix. That prefix has seen the whole tile.
  const auto part = [&](const auto& values) {
    const size_t each = values.size() / tile->size();
    return std::span(values).subspan((start - tile->start) * each, run.tokens.size() * each);
  };
  run.input_rows = part(rows_);
  run.cache_keys = part(keys_);
  run.is_bidirectional = tile->is_bidirectional;
  if (!tile->has_grid_positions) return;
  run.rope_positions = part(times_);
  run.rope_rows = part(grid_rows_);
  run.rope_columns = part(grid_columns_);
}

}  // namespace trivet
