#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "models/block.h"
#include "models/draft_head.h"
#include "models/output.h"
#include "models/pooling.h"
#include "models/weights/weight_reader.h"

namespace trivet {

/// Builds blocks in the memory that `weights` stands for. The engine calls it many times: to check the file,
/// to measure each placement that it considers, and at last on a device.
using BlockBuilder = std::function<Blocks(const WeightReader& weights)>;

/// Builds one block, by OneBlock(weights, arguments...).
template <class OneBlock, class... Arguments>
BlockBuilder single_block(Arguments... arguments) {
  return
      [=](const WeightReader& weights) { return Blocks{std::make_shared<OneBlock>(weights, arguments...)}; };
}

/// The blocks of `first`, and then those of `second`.
inline BlockBuilder chain(BlockBuilder first, BlockBuilder second) {
  return [first = std::move(first), second = std::move(second)](const WeightReader& weights) {
    Blocks blocks = first(weights);
    for (BlockPtr& block : second(weights)) blocks.push_back(std::move(block));
    return blocks;
  };
}

/// The blocks that turn the last layer's activations into one kind of output. They write Pass::output.
struct Head {
  int width = 0;  ///< of a token's output
  BlockBuilder build;
};

/// Builds a draft head from the model's own tensors and from those of its MTP block, which `own` reads.
using DraftHeadBuilder =
    std::function<std::shared_ptr<const DraftHead>(const WeightReader& model, const WeightReader& own)>;

/// An architecture's forward pass. A split may put the input and each layer on another device.
struct Network {
  /// Fills the activations, from Pass::ids.
  BlockBuilder input;
  /// Builds layer `weights.layer()`.
  BlockBuilder layer;
  std::map<Output, Head> heads;

  /// The widths of the arrays that pass from block to block beside Pass::hidden.
  std::vector<int> carried_widths;
  /// Why the model cannot be split by rows, or empty if it can.
  std::string row_split_obstacle;
  /// Set for an embedder or a reranker, whose only head gives Output::Embedding.
  std::optional<Pooling> pooling;
  /// Empty if the architecture has none. Its files may still come without one.
  DraftHeadBuilder draft_head;
};

}  // namespace trivet
