// Speculative decoding: one step evaluates each reply's last token together with draft tokens that may follow
// it.
//
// Every token is sampled from the model's own prediction, as it would be without a draft. A draft token that
// equals the sampled one only means that the next prediction is there already.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "generation/speculation/draft_history.h"
#include "generation/speculation/drafter.h"

namespace trivet {

/// A reply's part in one step.
struct DraftedReply {
  /// A `max_count` of 0 asks for no draft.
  DraftRequest request;
  /// One for each drafter. The reply keeps them from step to step, and starts with none.
  std::vector<DraftHistory>* histories = nullptr;
  /// What the draft is expected to save, in accepted tokens.
  float gain = 0;
};

/// Gives each reply the draft that is likely to save most time, and none where drafts do not pay. A drafter
/// that throws is not asked again for the rest of those replies.
class Speculator {
 public:
  /// Add the cheapest first. A later drafter is asked only if it is likely to do better.
  void add(std::unique_ptr<Drafter> drafter) { drafters_.push_back(std::move(drafter)); }

  /// Makes the drafters forget the texts before, so that their speed reveals nothing of another client's.
  void forget();
  /// Fills in the drafts for all the replies of a step, with at most `max_total` tokens together.
  void draft(Engine& engine, std::span<DraftedReply> replies, int max_total);

 private:
  void ask(Engine& engine, size_t source, std::span<DraftedReply> replies);
  /// Returns false if the drafter failed.
  bool try_to_propose(Engine& engine, Drafter& drafter, std::span<DraftRequest> requests);

  std::vector<std::unique_ptr<Drafter>> drafters_;
  bool has_warned_ = false;
};

}  // namespace trivet
