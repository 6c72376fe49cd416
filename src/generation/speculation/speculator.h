// Speculative decoding: one step evaluates the last token together with guesses at the next ones.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/engine.h"
#include "generation/speculation/drafter.h"
#include "generation/speculation/draft_counts.h"

namespace trivet {

/// Asks drafters for guesses. A drafter that throws gives no guess for the rest of that reply.
class Speculator {
 public:
  /// Drafters are asked in the order in which they were added, until one has a guess.
  void add(std::unique_ptr<Drafter> drafter) { drafters_.push_back({std::move(drafter)}); }

  /// Unless `may_reuse` is set, the drafters forget the texts before, so that their speed tells nothing of
  /// them.
  void start_reply(bool may_reuse);
  /// Until the next reply starts.
  void stop_drafting();
  /// The last token of `text` with guesses after it, or nothing if there are none. The reply may take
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

/// Evaluates a draft on the sequence that holds the rest of its text, which may afterwards lack more than the
/// last chosen token. `choose` samples the token that follows the text so far, or gives nothing to stop
/// there.
///
/// Every token is sampled from the model's own prediction, as it would be without guesses. A guess that
/// equals the sampled token only means that the next prediction is already there. So the distribution of
/// replies is unchanged.
DraftCounts verify_draft_tokens(Engine& engine, Sequence& sequence, std::span<const Token> draft, int top_logits,
                          const std::function<std::optional<Token>(const Prediction&)>& choose);

}  // namespace trivet
