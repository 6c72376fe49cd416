// One request for a reply, as a scheduler sees it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "generation/generator.h"
#include "generation/sampler.h"
#include "text/token_filter.h"

namespace trivet {

struct Choice {
  Token token = 0;
  /// These two only if the job asks. They are the model's own log-probabilities, before sampling changes any.
  float logprob = 0;
  std::vector<Candidate> top_logprobs;
};

struct JobEnd {
  StopReason stop = StopReason::Cancelled;
  /// If not empty, the job failed, and `stop` means nothing.
  std::string error;
  /// Of the prompt, those that were not evaluated.
  int cached_tokens = 0;
  int generated_tokens = 0;
};

/// The scheduler's thread calls these between steps, so they must be quick.
class JobListener {
 public:
  virtual ~JobListener() = default;

  /// Returns false if the token ends the reply. An exception fails this job alone.
  virtual bool on_token(const Choice& choice) = 0;
  /// Comes exactly once, and last.
  virtual void on_end(const JobEnd& end) noexcept = 0;
  virtual bool is_cancelled() const noexcept = 0;
};

struct Job {
  std::vector<Token> prompt;
  /// Below 0 there is no limit.
  int max_tokens = -1;
  SamplerSettings sampling;
  /// May be null.
  std::unique_ptr<TokenFilter> filter;
  /// If set, each choice has its log-probability, and those of so many of the likeliest tokens.
  std::optional<int> top_logprobs;
  std::shared_ptr<JobListener> listener;
};

}  // namespace trivet
