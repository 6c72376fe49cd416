// How GGUF describes the pooling and the head of an embedder or a reranker.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace trivet {

inline constexpr std::string_view kPoolingKey = "pooling_type";
enum class PoolingType : uint8_t { None, Mean, First, Last, Rank };

inline constexpr std::string_view kLabelsKey = "classifier.output_labels";

/// The Dense modules of sentence-transformers, in their order.
inline constexpr std::array<std::string_view, 2> kDenseMatrices{"dense_2", "dense_3"};
/// BERT's matrix and tanh before a classifier.
inline constexpr std::string_view kPooler = "cls";
inline constexpr std::string_view kRankingHead = "cls.output";

}  // namespace trivet
