#pragma once

#include <array>

#include "backends/cpu/kernels/attention/cache_head.h"

namespace trivet::cpu {

/// A half-open range of positions.
struct Positions {
  int begin = 0;
  int end = 0;
};

/// The running state of an online softmax: the largest score so far, and the sum of e^(score - largest).
struct SoftmaxState {
  float largest;
  float total;
};

/// Flash attention for queries that read the same head of the same sequence, so that each tile of the cache
/// is decoded once for them all. A query's result does not depend on the others.
class QueryBlock {
 public:
  static constexpr int kMaxQueries = 48;

  QueryBlock(const AttentionOp& op, int sequence, int kv_head);

  int size() const { return size_; }

  /// Adds a query of `token`. `visible` must not be empty, and neither its begin nor its end may lie before
  /// an earlier query's. In sparse attention, the query sees only the token's blocks within it.
  void add(const float* q, int token, Positions visible);
  /// In latent attention: gives the query that was added last its part that multiplies the values.
  void set_latent_query(const float* q);
  void attend();

  SoftmaxState state(int query) const { return states_[query]; }
  /// Writes the query's softmax-weighted sum of the values.
  void write(int query, float* out) const;

 private:
  /// The pages whose scores are held at once.
  static constexpr int kSpanPages = 4;

  using Rows = std::array<TileRow, kMaxQueries>;

  bool is_first_of_token(int query) const { return query == 0 || tokens_[query] != tokens_[query - 1]; }
  /// A bit for each slot of the page that sparse attention lets the query see.
  uint32_t chosen_slots(int query, int page) const;
  bool is_chosen(int page) const;
  void put_query(const float* q, int size, int first_tile, int query);
  void add_latent_scores(int page, Rows& scores) const;
  void score_page(int page, Rows& scores) const;
  void weigh_scores(int query, int pages);
  void add_page_values(int page, const Rows& weights);
  const std::byte* upcoming(CacheRole role, int page, int tile) const;

  SparseBlocks sparse_;
  const int32_t* positions_;
  CacheHead keys_;
  CacheHead values_;
  int head_size_;
  int value_size_;
  int key_tiles_;
  int value_tiles_;
  float score_scale_;
  bool is_latent_;
  int size_ = 0;
  Positions any_visible_;
  std::array<int, kMaxQueries> tokens_;
  std::array<Positions, kMaxQueries> visible_;
  std::array<SoftmaxState, kMaxQueries> states_;
  /// The tiles for the keys, and then any for the latents.
  alignas(64) std::array<Rows, kMaxHeadTiles + kMaxLatentKeySize / kTileSide> queries_;
  std::array<Rows, kMaxHeadTiles> outputs_;
  std::array<Rows, kSpanPages> scores_;
};

}  // namespace trivet::cpu
