#pragma once

#include "models/settings/settings.h"
#include "models/weights/token_lookup.h"

namespace trivet::qwen4exp {

/// Embeddings of the 2-gram, the 3-gram and so on that end at a token. The hash of an n-gram is the XOR of
/// its ids, each times the multiplier of its place. Each of several heads takes the row at that hash modulo
/// its own prime. Tokens before the start, or before an earlier end of text, count as the end of text.
class NgramTable final : public TokenLookup {
 public:
  explicit NgramTable(Settings& settings);

  int ngram_size() const { return static_cast<int>(multipliers_.size()); }
  int width() const override { return static_cast<int>(std::ssize(primes_) * table_.columns()); }
  std::string version() const override { return version_; }
  void read(const StepTokens& tokens, float* rows) const override;

 private:
  void add_rows(const StepTokens& tokens, int run, int token, std::vector<int64_t>& rows) const;

  Tensor table_;
  std::string version_;
  int end_of_text_;
  int heads_per_ngram_;
  std::vector<int64_t> multipliers_;
  // For each head.
  std::vector<int64_t> primes_;
  std::vector<int64_t> first_rows_;
};

}  // namespace trivet::qwen4exp
