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

void read_number(const Fields& request, const char* key, double least, double most, float& setting) {
  setting = static_cast<float>(request.number(key, least, most).value_or(setting));
}

/// -1 is a count too, and means all or no limit.
void read_count(const Fields& request, const char* key, int& setting) {
  setting =
      static_cast<int>(std::min<int64_t>(request.integer(key, -1, INT64_MAX).value_or(setting), INT_MAX));
}

}  // namespace

void read_sampling(const Fields& request, const Tokenizer& /*tokenizer*/, SamplerSettings& settings) {
  read_number(request, "temperature", 0, 100, settings.temperature);
  read_number(request, "top_p", 0, 1, settings.top_p);
  read_number(request, "min_p", 0, 1, settings.min_p);
  read_number(request, "presence_penalty", -100, 100, settings.presence_penalty);
  read_number(request, "frequency_penalty", -100, 100, settings.frequency_penalty);
  read_number(request, "repetition_penalty", 0.01, 100, settings.repeat_penalty);  // vLLM's name
  read_number(request, "repeat_penalty", 0.01, 100, settings.repeat_penalty);
  read_count(request, "top_k", settings.top_k);
  read_count(request, "repeat_last_n", settings.penalty_window);
  settings.penalizes_reply = request.find("repeat_last_n") == nullptr;
  if (const int64_t seed = request.integer("seed", INT64_MIN, INT64_MAX).value_or(-1); seed != -1)
    settings.seed = seed;
}

int read_max_tokens(const Fields& request, std::initializer_list<const char*> keys, int fallback) {
  for (const char* key : keys) read_count(request, key, fallback);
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
  job.stop_strings =
      read_stop_strings(body, asks_for_something(body, "stop_sequences") ? "stop_sequences" : "stop");
  job.ignores_end = body.flag("ignore_eos", false);
}

}  // namespace trivet
