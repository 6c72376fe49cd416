#include "generation/speculation/head_drafter.h"

#include "generation/speculation/likely_token.h"

namespace trivet {

void HeadDrafter::propose(Engine& engine, std::span<DraftRequest> requests) {
  if (!engine.plan().capacity.has_draft_head) return;
  std::vector<TokenRun> runs;
  for (const DraftRequest& request : requests) runs.push_back({request.sequence, request.text.last(1)});
  engine.guess(runs, kDraftTopLogits, [&](const Prediction& prediction) -> std::optional<Token> {
    DraftRequest& request = requests[prediction.run];
    const std::optional<Token> token = likely_token(prediction, min_probability_);
    if (token) request.draft.push_back(*token);
    return std::ssize(request.draft) < request.max_count ? token : std::nullopt;
  });
}

}  // namespace trivet
