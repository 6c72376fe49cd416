#pragma once

#include <span>

#include "generation/job.h"

namespace trivet {

/// Picks a job's tokens: samples among those that its filter allows. It asks for a whole row of logits only
/// where the step's candidates will not do, and chooses the same either way.
class Chooser {
 public:
  /// Keeps a reference to the job's filter.
  explicit Chooser(const Job& job)
      : sampler_(job.sampling, job.prompt.size()),
        filter_(job.filter.get()),
        top_logprobs_(job.top_logprobs) {}

  /// How many candidates a step should bring for it: one of a few numbers, since each takes a recording.
  int candidates_wanted() const;
  Choice choose(const Prediction& prediction, std::span<const Token> history);

 private:
  std::optional<Token> choose_among(std::span<const Candidate> candidates, std::span<const Token> history);
  Token choose_from_all(std::span<const float> logits, std::span<const Token> history);

  Sampler sampler_;
  TokenFilter* filter_;
  std::optional<int> top_logprobs_;
  std::vector<Candidate> shortlist_;
};

}  // namespace trivet
