#include "tools/perplexity.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace trivet {
namespace {

double negative_log_likelihood(std::span<const float> logits, Token token) {
  const float largest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);
  return std::log(total) - (logits[token] - largest);
}

}  // namespace

void Perplexity::add_chunk(Engine& engine, std::span<const Token> chunk, std::optional<Token> bos) {
  std::vector<Token> tokens(chunk.begin(), chunk.end());
  if (bos) tokens.front() = *bos;
  const auto size = static_cast<int>(tokens.size());
  Sequence sequence = engine.start_sequence();
  engine.evaluate({&sequence, tokens, size - size / 2}, kAllLogits, [&](const Prediction& prediction) {
    if (prediction.position + 1 == size) return;
    const double surprise = negative_log_likelihood(prediction.logits, tokens[prediction.position + 1]);
    ++count_;
    sum_ += surprise;
    sum_of_squares_ += surprise * surprise;
  });
}

double Perplexity::value() const { return std::exp(sum_ / static_cast<double>(count_)); }

double Perplexity::standard_error() const {
  if (count_ < 2) return 0;
  const auto count = static_cast<double>(count_);
  const double variance = sum_of_squares_ / count - (sum_ / count) * (sum_ / count);
  return value() * std::sqrt(std::max(variance, 0.0) / (count - 1));
}

}  // namespace trivet
