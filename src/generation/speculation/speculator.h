// Speculative decoding: one step evaluates the last token together with draft tokens that may follow it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/engine.h"
#include "generation/speculation/draft_counts.h"
#include "generation/speculation/drafter.h"

namespace trivet {

/// Asks drafters for drafts. A drafter that throws is not asked again for the rest of that reply.
class Speculator {
 public:
  /// Drafters are asked in the order in which they were added, until one has a draft.
  void add(std::unique_ptr<Drafter> drafter) { drafters_.push_back({std::move(drafter)}); }

  /// Unless `may_reuse` is set, the drafters forget the texts before, so that their speed reveals
  /// nothing of another client's text.
  void start_reply(bool may_reuse);
  /// Gives no more drafts until the next reply starts.
  void stop_drafting();
  /// The last token of `text` followed by draft tokens, or nothing if there are none. The reply may take
  /// `tokens_left` more tokens.
  std::vector<Token> draft(const Engine& engine, std::span<const Token> text, int tokens_left);

 private:
  struct Source {
    std::unique_ptr<Drafter> drafter;
    bool is_stopped = false;
    bool has_warned = false;

    std::vector<Token> propose(std::span<const Token> text, int max_count);
  };

  std::vector<Source> drafters_;
};

/// Evaluates the result of Speculator::draft on the sequence that holds the text before it. `choose` samples
/// the next token, or returns nothing to stop. With recurrent state, a rejection leaves the accepted tokens
/// to be evaluated again.
///
/// Every token is sampled from the model's own prediction, as it would be without a draft. A draft token that
/// equals the sampled one only means that the next prediction is there already. So the distribution of
/// replies is unchanged.
DraftCounts verify_draft_tokens(Engine& engine, Sequence& sequence, std::span<const Token> draft,
                                int top_logits,
                                const std::function<std::optional<Token>(const Prediction&)>& choose);

}  // namespace trivet
