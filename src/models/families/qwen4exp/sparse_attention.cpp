#include "models/families/qwen4exp/sparse_attention.h"

#include <algorithm>
#include <bit>

#include "base/fail.h"
#include "base/log.h"
#include "models/blocks/entry_memory.h"

namespace trivet::qwen4exp {
namespace {

constexpr std::string_view kRatiosKey = "attention.compress_ratios";

/// llama.cpp's converter writes only zeros if transformers has renamed the type of the attention layers.
std::vector<int> read_block_sizes(const ModelSource& source) {
  constexpr int kPublishedSize = 4;
  std::vector<int> sizes = source.settings.integers_by_layer(kRatiosKey, source.sizes.layers, 0, kPageTokens);
  if (std::ranges::max(sizes) > 0) return sizes;
  log_warning(
      "the file gives no block size for its sparse attention; taking Qwen3.8-Flash-Next's, which is 4");
  std::ranges::fill(sizes, kPublishedSize);
  return sizes;
}

/// The model rotates the two halves of a head's first values, and the indexer's ops the adjacent pairs of its
/// last. This order turns one into the other, and changes no dot product.
std::vector<Range> in_indexer_order(int heads, int size, int rotated) {
  std::vector<Range> order;
  for (int first = 0; first < heads * size; first += size) {
    if (rotated < size) order.push_back({first + rotated, size - rotated});
    for (int i = 0; i < rotated; ++i) order.push_back({first + i / 2 + i % 2 * (rotated / 2), 1});
  }
  return order;
}

}  // namespace

std::vector<SparseAttention::Spec> SparseAttention::read_specs(const ModelSource& source) {
  Settings& settings = source.settings;
  constexpr std::string_view kSizeKey = "attention.indexer.key_length";
  settings.integer("attention.key_length", SparseBlocks::kMinHeadSize, SparseBlocks::kMaxHeadSize);
  settings.integer("attention.sliding_window", 0, 0, 0);
  const int heads = settings.integer("attention.indexer.head_count", 1, ChooseEntriesOp::kMaxHeads);
  const int size = settings.multiple_of(kSizeKey, kEntryGranule, ChooseEntriesOp::kMaxKeySize);
  const int budget = settings.integer("attention.indexer.top_k", 1, kMaxWidth);
  const std::vector<int> ratios = read_block_sizes(source);

  std::vector<Spec> specs;
  for (const auto& layer :
       read_attention(source, {.norms_heads = true, .gated = true, .norms_input = false})) {
    const int ratio = ratios[specs.size()];
    if (ratio != 0 && (!std::has_single_bit(static_cast<unsigned>(ratio)) || budget % ratio != 0))
      settings.refuse(kRatiosKey,
                      fmt::format("has {}, which is no power of two that divides {}", ratio, budget));
    if (2 * std::ssize(layer.rope->frequencies) > size)
      settings.refuse(kSizeKey, "is less than RoPE rotates");
    specs.push_back({layer, heads, size, budget, ratio});
  }
  return specs;
}

SparseAttention::SparseAttention(const WeightReader& weights, const Spec& spec)
    : attention_(weights, spec.attention) {
  if (spec.block_size == 0) {
    fail(
        "the model's setting attention.compress_ratios is 0 in layer {}, which has attention; use another "
        "model or file",
        weights.layer());
  }
  ModelMemory& memory = weights.memory();
  memory.declare(OpFamily::CompressedAttention);
  const Hyperparameters& sizes = weights.hyperparameters();
  const int size = spec.index_size;
  const Rope rope = spec.attention.rope->on_device(memory, Rope::Pairing::Adjacent);
  const std::vector<Range> order = in_indexer_order(1, size, rope.dimensions);
  const auto norm = [&](std::string_view name) {
    return RmsNorm{memory.floats({&weights.tensor(name, {size}), {.columns = order}}), sizes.norm_epsilon};
  };
  query_ = weights.linear("indexer.q_proj", sizes.width, spec.index_heads * size,
                          {.rows = in_indexer_order(spec.index_heads, size, rope.dimensions)});
  key_ = weights.linear("indexer.k_proj", sizes.width, size, {.rows = order});
  query_norm_ = norm("indexer.q_norm.weight");
  keys_ = memory.activations("index keys", size);

  // Equal scores make the compressor's weighted mean a plain one.
  const auto* zeros = reinterpret_cast<const float*>(
      memory.scratch("zeros", sizeof(float) * std::max(memory.limits().tokens, spec.block_size) * size));
  pool_ = with_memory(CompressOp{.values = keys_,
                                 .scores = zeros,
                                 .position_bias = zeros,
                                 .norm = norm("indexer.k_norm.weight"),
                                 .rope = rope,
                                 .entries = {.size = size, .ratio = spec.block_size}},
                      memory);
  choose_ = with_memory(ChooseEntriesOp{.heads = spec.index_heads,
                                        .rope = rope,
                                        .keys = pool_.entries,
                                        .count = spec.budget / spec.block_size},
                        memory);
}

void SparseAttention::choose_blocks(const Pass& pass) const {
  Ops& ops = *pass.ops;
  CompressOp pool = pool_;
  ChooseEntriesOp choose = choose_;
  pool.batch = choose.batch = pass.batch;
  const int queries = pass.tokens * choose.heads;
  const int size = choose.keys.size;

  project(ops, {pass.hidden, pass.tokens}, {{&query_, choose.queries}, {&key_, keys_}});
  normalize(ops, {choose.queries, queries, query_norm_}, size, {choose.queries});
  // The indexer's ops leave out YaRN's factor on rotated values, so the query takes it for the key too.
  if (const Rope& rope = choose.rope; rope.magnitude != 1) {
    float* rotated = choose.queries + size - rope.dimensions;
    ops.pointwise({.x = rotated,
                   .rows = queries,
                   .columns = rope.dimensions,
                   .scale = rope.magnitude * rope.magnitude,
                   .out = rotated,
                   .x_stride = size,
                   .out_stride = size});
  }
  ops.compressed().compress(pool);
  ops.compressed().choose_entries(choose);
}

void SparseAttention::forward(const Pass& pass, Destination out) const {
  choose_blocks(pass);
  attention_.forward(pass, out, {choose_.chosen, choose_.count, choose_.keys.ratio});
}

}  // namespace trivet::qwen4exp
