#include "generation/generator.h"

#include <algorithm>

#include "base/fail.h"
#include "base/stopwatch.h"

namespace trivet {
namespace {

bool is_cancelled(const GenerationRequest& request) { return request.is_cancelled && request.is_cancelled(); }

}  // namespace

Generator::Generator(Engine& engine, const SamplerSettings& settings, Speculator* speculator)
    : engine_(engine), sequence_(engine.start_sequence()), sampler_(settings), speculator_(speculator) {
  // Runs point into the text while it grows.
  text_.reserve(engine.context() + 1);
}

GenerationReport Generator::generate(const GenerationRequest& request) {
  if (request.prompt.empty())
    fail("the prompt is empty, and this model has no start token; give it some text");
  check_prompt_fits(request.prompt.size(), engine_.context());
  // The last token is evaluated in any case, for its prediction.
  sequence_.keep_common_prefix(request.prompt.first(request.prompt.size() - 1));
  text_.assign(request.prompt.begin(), request.prompt.end());
  stop_.reset();

  GenerationReport report{.reused_tokens = sequence_.size()};
  Stopwatch stopwatch;
  read_prompt(request);
  report.prompt_tokens = sequence_.size() - report.reused_tokens;
  report.prompt_seconds = stopwatch.lap();

  const size_t after_prompt = text_.size();
  guesses_ = {};
  while (!stop_) {
    if (!speculate(request)) evaluate_rest(request);
  }
  report.stop = *stop_;
  report.later_tokens = static_cast<int>(text_.size() - after_prompt);
  report.later_seconds = stopwatch.lap();
  report.guesses = guesses_;
  return report;
}

void Generator::read_prompt(const GenerationRequest& request) {
  const auto all = static_cast<int>(request.prompt.size());
  const int checkpoint = engine_.can_truncate_anywhere() ? 0 : all - kReplyOpening;
  while (!is_cancelled(request)) {
    const int done = sequence_.size();
    const int end = std::min(done + engine_.prompt_chunk(), done < checkpoint ? checkpoint : all);
    if (end == all) return evaluate_rest(request);
    const std::span<const Token> chunk = request.prompt.subspan(done, end - done);
    engine_.evaluate({.sequence = &sequence_, .tokens = chunk, .predictions = 0}, 1, {});
    if (end == checkpoint) engine_.save(sequence_);
  }
  stop_ = StopReason::Cancelled;
}

void Generator::evaluate_rest(const GenerationRequest& request) {
  engine_.evaluate({&sequence_, std::span(text_).subspan(sequence_.size())}, sampler_.candidates_needed(),
                   [&](const Prediction& prediction) { choose(request, prediction); });
}

bool Generator::speculate(const GenerationRequest& request) {
  if (speculator_ == nullptr || sequence_.size() + 1 < std::ssize(text_)) return false;
  const std::vector<Token> draft = speculator_->draft(
      engine_, text_, std::min<unsigned>(tokens_left(request), engine_.context() + 1 - text_.size()));
  if (draft.empty()) return false;
  guesses_ += check_guesses(engine_, sequence_, draft, sampler_.candidates_needed(),
                            [&](const Prediction& prediction) { return choose(request, prediction); });
  return true;
}

int Generator::tokens_left(const GenerationRequest& request) const {
  return request.max_tokens < 0 ? -1
                                : request.max_tokens - static_cast<int>(text_.size() - request.prompt.size());
}

std::optional<Token> Generator::choose(const GenerationRequest& request, const Prediction& prediction) {
  const auto stop = [&](StopReason reason) {
    stop_ = reason;
    return std::nullopt;
  };
  if (tokens_left(request) == 0) return stop(StopReason::TokenLimit);
  text_.push_back(sampler_.sample(prediction, text_));
  if (!request.on_token(text_.back())) return stop(StopReason::EndOfReply);
  if (tokens_left(request) == 0) return stop(StopReason::TokenLimit);
  if (std::ssize(text_) > engine_.context()) return stop(StopReason::ContextFull);
  if (is_cancelled(request)) return stop(StopReason::Cancelled);
  return text_.back();
}

}  // namespace trivet
