#include "server/protocols/openai/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>

#include "server/protocols/openai/unsupported.h"

namespace trivet {
namespace {

constexpr size_t kMaxStopStrings = 32;
constexpr size_t kLongestStopString = 1024;

SamplerSettings read_sampling(const Fields& request, SamplerSettings settings) {
  const auto read = [&](const char* key, float& setting, double least, double most) {
    setting = static_cast<float>(request.number(key, least, most).value_or(setting));
  };
  read("temperature", settings.temperature, 0, 100);
  read("top_p", settings.top_p, 0, 1);
  read("min_p", settings.min_p, 0, 1);
  read("presence_penalty", settings.presence_penalty, -100, 100);
  read("frequency_penalty", settings.frequency_penalty, -100, 100);
  read("repetition_penalty", settings.repeat_penalty, 0.01, 100);  // vLLM's name
  read("repeat_penalty", settings.repeat_penalty, 0.01, 100);
  settings.top_k = static_cast<int>(request.integer("top_k", -1, INT_MAX).value_or(settings.top_k));
  settings.penalizes_reply = request.find("repeat_last_n") == nullptr;
  settings.penalty_window =
      static_cast<int>(request.integer("repeat_last_n", -1, INT_MAX).value_or(settings.penalty_window));
  if (const int64_t seed = request.integer("seed", INT64_MIN, INT64_MAX).value_or(-1); seed != -1)
    settings.seed = seed;
  return settings;
}

/// If several of its names are given, the last in this list wins. `n_predict` is llama-server's.
int read_max_tokens(const Fields& request, int most) {
  for (const char* key : {"n_predict", "max_tokens", "max_completion_tokens"})
    most = static_cast<int>(std::min<int64_t>(request.integer(key, -1, INT64_MAX).value_or(most), INT_MAX));
  return most;
}

std::vector<std::string> read_stop_strings(const Fields& request) {
  const Json* stop = request.find("stop");
  if (stop == nullptr) return {};
  std::vector<std::string> strings;
  // nlohmann::json iterates over a scalar as one item, so this also handles a single string.
  for (const Json& entry : *stop) {
    if (stop->is_object() || !entry.is_string() ||
        entry.get_ref<const std::string&>().size() > kLongestStopString ||
        strings.size() == kMaxStopStrings) {
      request.refuse("stop", fmt::format("must be a string or up to {} of them, each of at most {} bytes",
                                         kMaxStopStrings, kLongestStopString));
    }
    if (!entry.get_ref<const std::string&>().empty()) strings.push_back(entry);
  }
  return strings;
}

}  // namespace

Job read_openai_job(const Fields& body, const RouteRequest& request) {
  refuse_unsupported_fields(body);
  Job job = request.model.new_job();
  job.sampling = read_sampling(body, job.sampling);
  job.max_tokens = read_max_tokens(body, job.max_tokens);
  job.stop_strings = read_stop_strings(body);
  job.ignores_end = body.flag("ignore_eos", false);
  // `cache_salt` is vLLM's field, and `cache_prompt` llama-server's.
  job.cache_scope = request.cache_scope(body.text("cache_salt", ""));
  if (!body.flag("cache_prompt", true)) job.cache_scope.reset();
  return job;
}

}  // namespace trivet
