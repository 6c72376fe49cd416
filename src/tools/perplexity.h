#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "engine/engine.h"

namespace trivet {

/// Perplexity by llama-perplexity's method: each chunk starts from an empty context, and only the tokens
/// of its second half are scored.
class Perplexity {
 public:
  /// If the model starts its texts with `bos`, that takes the place of the chunk's first token.
  void add_chunk(Engine& engine, std::span<const Token> chunk, std::optional<Token> bos);

  double value() const;
  double standard_error() const;

 private:
  int64_t count_ = 0;
  double sum_ = 0;  ///< of the negative log-likelihoods
  double sum_of_squares_ = 0;
};

}  // namespace trivet
