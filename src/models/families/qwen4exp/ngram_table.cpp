#include "models/families/qwen4exp/ngram_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "files/reading/weight_file.h"
#include "models/settings/hyperparameters.h"
#include "quant/decode.h"

namespace trivet::qwen4exp {

NgramTable::NgramTable(Settings& settings)
    : end_of_text_(settings.integer("ple.eos_token_id", 0, INT_MAX)),
      heads_per_ngram_(settings.integer("ple.heads_per_ngram", 1, /*most=*/64)) {
  constexpr std::string_view kTable = "per_layer_token_embd.weight";
  constexpr std::string_view kPrimesKey = "ple.head_vocab_sizes";
  const int ngram_size = settings.integer("ple.ngram_size", 2, StepTokens::kPreceding + 1);
  const int heads = (ngram_size - 1) * heads_per_ngram_;
  multipliers_ = settings.integers("ple.layer_multipliers", ngram_size);
  primes_ = settings.integers(kPrimesKey, heads);
  first_rows_ = settings.integers("ple.head_offsets", heads);
  settings.ignore("ple.image_token_id");

  settings.tensor(kTable);
  table_ = settings.file().tensor(kTable);
  for (const auto& file : settings.file().weight_files) version_ += file->input().version() + "\n";
  constexpr std::string_view kWidthKey = "embedding_length_per_layer_input";
  const int columns = settings.integer(kWidthKey, 1, kMaxWidth / heads, static_cast<int>(table_.columns()));
  if (columns != table_.columns() || !is_weight_format(table_.type))
    settings.refuse(kWidthKey, "does not describe the n-gram table");
  for (int head = 0; head < heads; ++head) {
    if (primes_[head] < 1 || first_rows_[head] < 0 || first_rows_[head] > table_.rows() - primes_[head])
      settings.refuse(kPrimesKey, fmt::format("puts head {} outside the n-gram table", head));
  }
}

void NgramTable::add_rows(const StepTokens& tokens, int run, int token, std::vector<int64_t>& rows) const {
  const auto term = [&](int32_t id, int back) { return static_cast<uint64_t>(id) * multipliers_[back]; };
  uint64_t hash = term(tokens.ids[token], 0);
  bool has_ended = false;
  for (int back = 1; back < ngram_size(); ++back) {
    const int32_t id = tokens.before(run, token, back);
    has_ended = has_ended || id == end_of_text_ || id == StepTokens::kNone;
    hash ^= term(has_ended ? end_of_text_ : id, back);
    for (int head = (back - 1) * heads_per_ngram_; head < back * heads_per_ngram_; ++head)
      rows.push_back(first_rows_[head] + static_cast<int64_t>(hash % primes_[head]));
  }
}

void NgramTable::read(const StepTokens& tokens, float* rows) const {
  std::vector<int64_t> wanted;
  for (int run = 0; run + 1 < std::ssize(tokens.run_starts); ++run) {
    for (int token = tokens.run_starts[run]; token < tokens.run_starts[run + 1]; ++token)
      add_rows(tokens, run, token, wanted);
  }
  // The disk then works on all rows at once, and not on one after the other.
  if (table_.prefetch_row) std::ranges::for_each(wanted, table_.prefetch_row);
  std::vector<std::byte> scratch;
  for (const int64_t row : wanted) {
    decode_weights(table_.type, table_.read_rows(row, 1, scratch).data(), {rows, rows + table_.columns()});
    rows += table_.columns();
  }
}

}  // namespace trivet::qwen4exp
