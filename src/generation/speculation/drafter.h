#pragma once

#include <span>
#include <vector>

#include "engine/engine.h"

namespace trivet {

/// A reply that wants a draft.
struct DraftRequest {
  /// The prompt and the reply so far. The sequence holds all of it but the last token.
  std::span<const Token> text;
  Sequence* sequence = nullptr;
  /// At least 1.
  int max_count = 0;
  /// The drafter's answer: up to `max_count` tokens, and fewer where it is unsure.
  std::vector<Token> draft;
};

/// Proposes draft tokens to continue texts. A wrong one costs time, and changes nothing else.
class Drafter {
 public:
  virtual ~Drafter() = default;

  /// `engine` runs the model that will verify the drafts.
  virtual void propose(Engine& engine, std::span<DraftRequest> requests) = 0;
  /// About how long a draft token takes to make, as a fraction of that model's decode step.
  virtual float token_cost(const Engine& /*engine*/) const { return 0; }
  /// Whether it remembers one text, and so serves only a reply that runs alone.
  virtual bool follows_one_text() const { return false; }
  /// Drops what it remembers of earlier texts.
  virtual void forget() {}
};

/// A drafter that goes by each text alone.
class TextDrafter : public Drafter {
 public:
  void propose(Engine& /*engine*/, std::span<DraftRequest> requests) final {
    for (DraftRequest& request : requests) request.draft = continue_text(request.text, request.max_count);
  }

  /// `text` is not empty.
  virtual std::vector<Token> continue_text(std::span<const Token> text, int max_count) = 0;
};

}  // namespace trivet
