// From a model's rows for tokens to one row for each text, and from that to what users get.
#pragma once

#include <span>
#include <vector>

#include "engine/engine.h"
#include "serving/embedding/input_format.h"

namespace trivet {

using PooledRow = std::vector<float>;

/// Evaluates texts that the engine's cache holds together. Throws as Engine::evaluate does.
std::vector<PooledRow> pool_texts(Engine& engine, const Pooling& pooling,
                                  std::span<const EncodedText* const> texts);

/// Cuts an embedder's row to its first `dimensions` values, and scales it to a length of 1.
void make_unit_vector(PooledRow& row, size_t dimensions);

/// From a reranker's row: an encoder's logit, or a decoder's probability of "yes".
float relevance_score(const PooledRow& row);

}  // namespace trivet
