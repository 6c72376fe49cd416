#pragma once

#include <chrono>
#include <future>
#include <optional>
#include <span>
#include <vector>

#include "generation/job.h"

namespace trivet {

/// Picks a job's tokens: samples among those that its filter allows and the model's file does not suppress.
/// It asks for a whole row of logits only where the step's top logits are not enough, and chooses the same
/// either way.
///
/// A filter may be slow, and so may a penalty that looks far back. The batch must not wait for them. So the
/// choice is made on a thread of its own when the filter has to go through the whole vocabulary, when the
/// token before was slow, and for such a penalty's first token.
class ConstrainedSampler {
 public:
  /// Keeps a reference to the job's filter.
  explicit ConstrainedSampler(const Job& job);

  /// How many top logits a step should return. It is one of a few numbers, since each needs its own
  /// recording.
  int top_logits_wanted() const;
  /// Returns nothing if the choice has moved to a thread. `history` must then not change while `is_busy`.
  /// A `forced` token is taken if the filter allows it.
  std::optional<Choice> choose(const Prediction& prediction, std::span<const Token> history,
                               std::optional<Token> forced = std::nullopt);
  /// The log-probabilities at a token that is given, as one of the prompt is.
  Choice score(Token token, const Prediction& prediction) const;
  bool is_busy() const { return pending_.valid(); }
  /// The busy thread's choice, or nothing if it is not done. It waits a moment for a thread that has only
  /// just started, or if the caller has nothing else to do. Throws what the filter threw.
  std::optional<Choice> collect(bool is_idle);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_suppressed(Token token) const;
  void start_thread(const Prediction& prediction, std::span<const Token> history);
  std::optional<Token> choose_among(std::span<const Candidate> candidates, std::span<const Token> history);
  Token choose_from_all(std::span<const float> logits, std::span<const Token> history);
  /// Finishes the choice. If `choose_among` gave no `token`, samples one from all logits.
  Choice complete(std::optional<Token> token, const Prediction& prediction, std::span<const Token> history);

  Sampler sampler_;
  TokenFilter* filter_;
  /// In ascending order.
  std::vector<Token> suppressed_;
  std::optional<int> top_logprobs_;
  std::vector<Candidate> shortlist_;

  Clock::time_point started_;
  bool was_slow_;
  /// The thread's copy of its prediction.
  std::vector<Candidate> candidates_;
  std::vector<float> logits_;
  /// Last, since its destructor waits for the thread.
  std::future<Choice> pending_;
};

}  // namespace trivet
