#include "server/protocols/common/timings.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>

namespace trivet {

void Timings::add(const JobEnd& end) {
  cached_tokens_ += end.cached_tokens;
  prompt_tokens_ += end.prompt_tokens;
  generated_tokens_ += end.generated_tokens;
  decode_steps_ += std::max(end.generated_tokens - 1, 0);
  prompt_seconds_ += end.prompt_seconds;
  decode_seconds_ += end.decode_seconds;
  drafts_ += end.drafts;
}

Json Timings::json() const {
  Json timings{{"cache_n", cached_tokens_}};
  const auto add_phase = [&](const std::string& name, int64_t tokens, int64_t timed_tokens, double seconds) {
    const double rate = seconds > 0 ? static_cast<double>(timed_tokens) / seconds : 0;
    timings[name + "_n"] = tokens;
    timings[name + "_ms"] = 1000 * seconds;
    timings[name + "_per_token_ms"] = rate > 0 ? 1000 / rate : 0;
    timings[name + "_per_second"] = rate;
  };
  add_phase("prompt", prompt_tokens_, prompt_tokens_, prompt_seconds_);
  add_phase("predicted", generated_tokens_, decode_steps_, decode_seconds_);
  if (drafts_.drafted > 0) {
    timings["draft_n"] = drafts_.drafted;
    timings["draft_n_accepted"] = drafts_.accepted;
  }
  return timings;
}

Json ProgressReport::json(const PromptProgress& progress) {
  if (!stopwatch_) stopwatch_.emplace();
  seconds_ += stopwatch_->lap();
  return {{"total", progress.total},
          {"cache", progress.cached},
          {"processed", progress.cached + progress.evaluated},
          {"time_ms", static_cast<int64_t>(1000 * seconds_)}};
}

}  // namespace trivet
