#pragma once

#include <cstdint>
#include <span>

#include "engine/cache/sequence.h"

namespace trivet {

/// Tokens that continue a sequence.
struct TokenRun {
  Sequence* sequence = nullptr;
  std::span<const Token> tokens;
  /// How many of the last tokens give a prediction.
  int predictions = 1;

  /// For each token, the position by which RoPE turns it. If empty, that is its position in the sequence,
  /// plus Sequence::rope_shift.
  std::span<const int32_t> rope_positions;
  /// For M-RoPE, each token's positions by row and by column, beside those in time above. Needs `input_rows`.
  std::span<const int32_t> rope_rows;
  std::span<const int32_t> rope_columns;
  /// What the sequence records in place of `tokens`, or empty. Prefixes are matched by that record, so input
  /// rows need keys that say what they hold.
  std::span<const Token> cache_keys;
  /// [tokens][the model's width]: rows that take the place of the tokens' embeddings, or empty.
  std::span<const float> input_rows;
  /// Whether the tokens also see the later ones of this run, in the layers whose mask allows that. The run
  /// must then fit in one step.
  bool is_bidirectional = false;
  /// How many later tokens of such a run a token sees in the layers whose window reaches both ways.
  int lookahead = 0;
  /// How many of the last tokens are the second text of a pair.
  int second_segment = 0;
  /// Whether the run's first token gives a prediction too.
  bool predicts_at_first = false;
};

}  // namespace trivet
