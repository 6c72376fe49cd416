#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "quant/tensor_type.h"

namespace trivet {

/// The groups of ops that only some models use.
enum class OpFamily : uint8_t { Recurrent, HyperConnections, CompressedAttention, Mamba, LatentAttention };

/// What a model's blocks asked for when they were built. The plan and the self-check go by it.
struct ModelNeeds {
  /// Of all matrices, and of the experts among them.
  std::set<TensorType> formats;
  std::set<TensorType> expert_formats;
  std::set<OpFamily> op_families;
  bool has_routed_experts = false;
  /// Whether the embedding table is also the output matrix, and tokens look up rows in no other table.
  bool has_only_tied_table = false;

  /// Of the KV caches, apart from those of latent attention.
  std::set<int> head_sizes;
  /// The layers that must be on the device of the layer before them, since a cache is shared across that cut.
  std::set<int> joined_layers;
  /// The largest of any layer's attention.
  int heads = 0;
  int query_width = 0;
  /// The most positions that a window cache must keep, or 0 if the model has none.
  int window = 0;
  /// The most positions that a token reads from a cache that keeps them all.
  int max_attended = 0;

  /// The weights that one token multiplies, and their bytes in the file.
  double weights_per_token = 0;
  double bytes_per_token = 0;
  /// The part of those bytes that lies in the dense matrices of each format.
  std::map<TensorType, double> dense_bytes;
};

}  // namespace trivet
