#include "generation/speculation/model_drafter.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "files/vocabulary/keys.h"
#include "generation/speculation/likely_token.h"

namespace trivet {
namespace {

/// The end of the text that fits in `room`. Its start moves in strides, since each move means evaluating it
/// again.
std::span<const Token> end_that_fits(std::span<const Token> text, size_t room) {
  return text.size() <= room ? text : text.subspan(round_up(text.size() - room, ceil_div(room, 2)));
}

}  // namespace

ModelDrafter::ModelDrafter(std::unique_ptr<Engine> engine, float min_probability)
    : engine_(std::move(engine)), sequence_(engine_->start_sequence()), min_probability_(min_probability) {}

std::vector<Token> ModelDrafter::continue_text(std::span<const Token> text, int max_count) {
  const int room = engine_->context() - engine_->max_draft_tokens();
  max_count = std::min(max_count, engine_->max_draft_tokens());
  if (max_count == 0) return {};
  const std::span<const Token> end = end_that_fits(text, room);
  std::vector<Token> known(end.begin(), end.end());
  std::ranges::replace_if(
      known, [&](Token token) { return token >= engine_->vocabulary(); }, 0);

  sequence_.keep_common_prefix(std::span(known).first(known.size() - 1));
  std::optional<Token> next = likely_after(std::span(known).subspan(sequence_.size()));
  // The last token of a draft is never evaluated, so a draft of one token needs no snapshot.
  if (next && !sequence_.prepare_to_rewind(max_count)) max_count = 1;
  std::vector<Token> draft;
  while (next) {
    draft.push_back(*next);
    next = std::ssize(draft) < max_count ? likely_after({&draft.back(), 1}) : std::nullopt;
  }
  return draft;
}

std::optional<Token> ModelDrafter::likely_after(std::span<const Token> tokens) {
  std::optional<Token> likely;
  engine_->evaluate({&sequence_, tokens}, kDraftTopLogits, [&](const Prediction& prediction) {
    likely = likely_token(prediction, min_probability_);
  });
  return likely;
}

void check_shared_vocabulary(const Metadata& draft, const Metadata& main) {
  const auto& drafts = draft.get<std::vector<std::string>>(tokenizer_keys::kTokens);
  const auto& mains = main.get<std::vector<std::string>>(tokenizer_keys::kTokens);
  size_t same = 0;
  for (size_t id = 0; id < std::min(drafts.size(), mains.size()); ++id)
    same += drafts[id] == mains[id] ? 1 : 0;
  // Models of one family differ in their special tokens and their padding.
  if (same >= mains.size() / 10 * 9) return;
  fail("its vocabulary has only {} of the main model's {} tokens; use a smaller model of the same family",
       same, mains.size());
}

}  // namespace trivet
