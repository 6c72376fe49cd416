#include "engine/run/tower_runner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "models/vision/tile_inputs.h"

namespace trivet {
namespace {

/// The arrays of TowerMemory::indices. Each has room for a value for each patch, and for at least two.
enum class TileArray : uint8_t { Counting, Zeros, LastPatch, RunStarts, Rows, Columns };
constexpr int kTileArrays = static_cast<int>(TileArray::Columns) + 1;

int tile_array_stride(int patches) { return round_up(patches, kPageTokens); }

}  // namespace

TowerMemory::TowerMemory(std::shared_ptr<const VisionTower> vision_tower, StageMemory& memory)
    : tower(std::move(vision_tower)), blocks(tower->build(memory)) {
  const TowerNetwork& network = tower->network();
  const TowerLayers& layers = network.layers;
  const int patches = network.max_patches();
  limits = {.tokens = patches, .sequences = 1, .heads = layers.heads, .vocabulary = 1};
  for (const Tensor& tensor : tower->file().tensors)
    limits.columns = std::max(limits.columns, static_cast<int>(tensor.columns()));
  workspace = memory.scratch(memory.layout().workspace_bytes(limits));
  pixels = memory.mirrored(sizeof(float) * patches * network.patch_values());
  hidden = memory.mirrored(sizeof(float) * patches * network.width);
  output = memory.mirrored(sizeof(float) * network.format.max_tile_tokens * tower->output_width());
  indices = memory.mirrored(sizeof(int32_t) * kTileArrays * tile_array_stride(patches));
  position_table = memory.pinned(sizeof(float) * network.position_table.rows() * network.width);
  if (layers.count == 0) return;
  const size_t cache_bytes = ceil_div(patches, kPageTokens) *
                             memory.layout().page_bytes(TensorType::F16, layers.kv_heads, layers.head_size);
  cache = {{memory.scratch("tower's cached keys", cache_bytes)},
           {memory.scratch("tower's cached values", cache_bytes)}};
}

TowerRunner::TowerRunner(const TowerMemory& memory, Stream& stream)
    : memory_(memory), stream_(stream), ops_(stream.create_ops(memory.limits, memory.workspace)) {}

std::string TowerRunner::load() {
  const std::vector<float> table = memory_.tower->network().position_table.to_floats();
  std::ranges::copy(table, memory_.position_table.as<float>());
  return fmt::format("position embeddings {:02x}\n",
                     fmt::join(fast_hash(std::as_bytes(std::span(table))), ""));
}

TilePass TowerRunner::upload(const Image& tile) {
  using enum TileArray;
  const TowerNetwork& network = memory_.tower->network();
  const Extent grid = tile.size.over(network.patch_side);
  const std::vector<PatchCell> cells = patch_cells(network, grid);
  const auto patches = static_cast<int>(cells.size());
  write_patches(network, tile, cells, memory_.pixels.pinned.as<float>());
  write_position_embeddings(network, memory_.position_table.as<float>(), grid, cells,
                            memory_.hidden.pinned.as<float>());

  const int stride = tile_array_stride(patches);
  const auto in = [&](const Span& span, TileArray name) {
    return span.as<int32_t>() + ptrdiff_t{stride} * static_cast<int>(name);
  };
  const Span& host = memory_.indices.pinned;
  std::iota(in(host, Counting), in(host, Counting) + stride, 0);
  std::fill_n(in(host, Zeros), stride, 0);
  std::fill_n(in(host, LastPatch), stride, patches - 1);
  std::ranges::copy(std::array{0, patches}, in(host, RunStarts));
  std::ranges::transform(cells, in(host, Rows), &PatchCell::y);
  std::ranges::transform(cells, in(host, Columns), &PatchCell::x);
  for (const Mirrored& used :
       {memory_.pixels.slice(0, sizeof(float) * patches * network.patch_values()),
        memory_.hidden.slice(0, sizeof(float) * patches * network.width), memory_.indices})
    stream_.copy(used.pinned, used.device);

  const Span& device = memory_.indices.device;
  return {.ops = ops_.get(),
          .patches = patches,
          .tokens = patches / network.patches_per_token(),
          .pixels = memory_.pixels.device.as<float>(),
          .hidden = memory_.hidden.device.as<float>(),
          .batch = {.tokens = patches,
                    .sequences = 1,
                    .longest_run = patches,
                    .run_starts = in(device, RunStarts),
                    .sequence_of = in(device, Zeros),
                    .positions = in(device, Counting),
                    .page_table = in(device, Counting),
                    .page_table_stride = ceil_div(patches, kPageTokens),
                    .slots = in(device, Zeros),
                    .last_visible = in(device, LastPatch)},
          .cache = memory_.cache,
          .cells = {in(device, Rows), stride},
          .output = memory_.output.device.as<float>()};
}

std::vector<float> TowerRunner::encode(const Image& tile) {
  const TilePass pass = upload(tile);
  for (const TowerBlock& block : memory_.blocks) {
    block(pass);
    // Drivers cancel work that runs for too long.
    stream_.synchronize();
  }
  const size_t values = static_cast<size_t>(pass.tokens) * memory_.tower->output_width();
  const Mirrored rows = memory_.output.slice(0, sizeof(float) * values);
  stream_.copy(rows.device, rows.pinned);
  stream_.synchronize();
  return {rows.pinned.as<float>(), rows.pinned.as<float>() + values};
}

}  // namespace trivet
