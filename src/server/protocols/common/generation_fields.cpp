#include "server/protocols/common/generation_fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>

#include "server/protocols/common/unsupported.h"

namespace trivet {
namespace {

constexpr size_t kMaxStopStrings = 32;
constexpr size_t kLongestStopString = 1024;
constexpr int64_t kMaxRepliesPerPrompt = 128;

/// A limit on tokens, of which -1 means none.
void read_token_limit(const Fields& request, const char* key, int& limit) {
  limit = static_cast<int>(std::min<int64_t>(request.integer(key, -1, INT64_MAX).value_or(limit), INT_MAX));
}

}  // namespace

int read_max_tokens(const Fields& request, std::initializer_list<const char*> keys, int fallback) {
  for (const char* key : keys) read_token_limit(request, key, fallback);
  return fallback;
}

std::vector<std::string> read_stop_strings(const Fields& request, std::string_view key) {
  const Json* stop = request.find(key);
  if (stop == nullptr) return {};
  std::vector<std::string> strings;
  // nlohmann::json iterates over a scalar as one item, so this also handles a single string.
  for (const Json& entry : *stop) {
    if (stop->is_object() || !entry.is_string() ||
        entry.get_ref<const std::string&>().size() > kLongestStopString ||
        strings.size() == kMaxStopStrings) {
      request.refuse(key, fmt::format("must be a string or up to {} of them, each of at most {} bytes",
                                      kMaxStopStrings, kLongestStopString));
    }
    if (!entry.get_ref<const std::string&>().empty()) strings.push_back(entry);
  }
  return strings;
}

void read_generation_fields(const Fields& body, Job& job) {
  refuse_unsupported_fields(body);
  read_sampling(body, *job.tokenizer, job.sampling);
  job.max_tokens = read_max_tokens(
      body, {"n_predict", "max_tokens", "max_completion_tokens", "max_output_tokens"}, job.max_tokens);
  job.stop_strings = read_stop_strings(body, "stop");
  for (const std::string& stop : read_stop_strings(body, "stop_sequences")) job.stop_strings.push_back(stop);
  job.ignores_end = body.flag("ignore_eos", false);
  for (const char* key : {"thinking_budget_tokens", "reasoning_budget_tokens"})
    read_token_limit(body, key, job.reasoning_budget);
}

size_t read_reply_count(const Fields& body, size_t prompts) {
  const char* const key = body.find("n_cmpl") != nullptr ? "n_cmpl" : "n";
  const int64_t count = body.integer(key, 1, kMaxRepliesPerPrompt).value_or(1);
  if (count * prompts > kMaxReplies)
    body.refuse(key, fmt::format("times the number of prompts is over {}; send them in parts", kMaxReplies));
  if (const int64_t best_of = body.integer("best_of", 1, INT64_MAX).value_or(1); best_of > count)
    body.refuse("best_of",
                "is not supported; ask for 'n' replies with their log-probabilities, and choose one");
  if (count > 1 && !body.flag("cache_prompt", true))
    body.refuse("cache_prompt",
                "cannot be false for several replies, which share their prompt through the cache");
  return count;
}

}  // namespace trivet
