#include "serving/embedding/pooled_rows.h"

#include <cmath>

namespace trivet {

std::vector<PooledRow> pool_texts(Engine& engine, const Pooling& pooling,
                                  std::span<const EncodedText* const> texts) {
  using enum Pooling::Tokens;
  std::vector<Sequence> sequences;
  sequences.reserve(texts.size());  // The runs point to them.
  std::vector<TokenRun> runs;
  for (const EncodedText* text : texts) {
    const int from_the_end = pooling.tokens == Mean ? static_cast<int>(text->tokens.size()) : 1;
    runs.push_back({.sequence = &sequences.emplace_back(engine.start_sequence()),
                    .tokens = text->tokens,
                    .predictions = pooling.tokens == First ? 0 : from_the_end,
                    .is_bidirectional = pooling.is_bidirectional,
                    .lookahead = pooling.lookahead,
                    .second_segment = text->second_segment,
                    .predicts_at_first = pooling.tokens == First});
  }

  std::vector<PooledRow> rows(texts.size());
  engine.evaluate(runs, kAllLogits, [&](const Prediction& prediction) {
    const float share = pooling.tokens == Mean ? 1 / static_cast<float>(runs[prediction.run].predictions) : 1;
    PooledRow& row = rows[prediction.run];
    row.resize(prediction.logits.size());
    for (size_t i = 0; i < row.size(); ++i) row[i] += share * prediction.logits[i];
  });
  return rows;
}

void make_unit_vector(PooledRow& row, size_t dimensions) {
  row.resize(dimensions);
  double squares = 0;
  for (const double value : row) squares += value * value;
  if (squares == 0) return;
  const double scale = 1 / std::sqrt(squares);
  for (float& value : row) value = static_cast<float>(value * scale);
}

float relevance_score(const PooledRow& row) {
  return row.size() == 1 ? row.front() : 1 / (1 + std::exp(row.back() - row.front()));
}

}  // namespace trivet
