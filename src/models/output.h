#pragma once

#include <cstdint>

namespace trivet {

/// What a model gives for a token.
enum class Output : uint8_t {
  Logits,
  HiddenStates,  ///< after the final norm, as the output matrix gets them
  Embedding,     ///< of an embedder or a reranker, before its Pooling
};

}  // namespace trivet
