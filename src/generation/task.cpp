#include "generation/task.h"

#include <algorithm>
#include <utility>

namespace trivet {

Task::Task(Job taken, int max_total_tokens)
    : job(std::move(taken)),
      tokens(job.prompt),
      tiles(std::move(job.tiles)),
      sampler(job),
      max_total_tokens_(max_total_tokens),
      stop_strings_(job.stop_strings),
      reasoning_budget_(job) {
  if (job.scores_prompt) job.cache_scope.reset();
}

int Task::tokens_left() const {
  const int room = max_total_tokens_ - size();
  return job.max_tokens < 0 ? room : std::min(room, job.max_tokens - end.generated_tokens);
}

int Task::next_run_size(int wanted) const {
  const auto next = std::ranges::upper_bound(planned_snapshots, evaluated(), {}, &PlannedSnapshot::size);
  if (next != planned_snapshots.end()) wanted = std::min(wanted, next->size - evaluated());
  return tiles.run_size(evaluated(), wanted);
}

bool Task::start() {
  if (stopwatch_) return false;
  stopwatch_.emplace();
  end.cached_tokens = evaluated();
  report_progress(evaluated());
  return true;
}

void Task::report_progress(int count) try {
  const int read = std::min(count, prompt_size());
  if (is_over_ || read <= reported_) return;
  reported_ = read;
  job.listener->on_prompt_progress({prompt_size(), end.cached_tokens, read - end.cached_tokens});
} catch (const std::exception&) {
  fail(std::current_exception());
}

void Task::take_prediction(const Prediction& prediction) try {
  const int next = prediction.position + 1;
  if (job.scores_prompt && !is_over_ && next == scored_ && next < prompt_size())
    job.listener->on_prompt_token(sampler.score(tokens[scored_++], prediction));
  // After a preemption, the tokens that follow earlier positions are chosen already.
  if (next != size()) return;
  report_progress(next);
  if (must_read_prompt()) check_limits();
  if (!is_over_) continue_with(prediction);
} catch (const std::exception&) {
  fail(std::current_exception());
}

void Task::continue_with(const Prediction& prediction) try {
  if (std::optional<Choice> choice = sampler.choose(prediction, tokens, reasoning_budget_.forced_token()))
    take(*std::move(choice));
} catch (const std::exception&) {
  fail(std::current_exception());
}

void Task::collect_choice(bool is_idle) try {
  std::optional<Choice> choice = sampler.collect(is_idle);
  if (choice && !is_over_) take(*std::move(choice));
} catch (const std::exception&) {
  fail(std::current_exception());
}

void Task::take(Choice choice) {
  const Token token = choice.token;
  tokens.push_back(token);
  reasoning_budget_.accept(token);
  if (++end.generated_tokens == 1) end.prompt_seconds = stopwatch_.value().lap();
  // Some models have more logits than tokens, to round up the size of the output matrix.
  const bool is_known = job.tokenizer != nullptr && token < job.tokenizer->size();
  if (is_known && job.tokenizer->ends_reply(token) && !job.ignores_end) {
    end.end_token = std::move(choice);
    return finish(StopReason::EndOfReply);
  }

  std::vector<ReplyEvent> events;
  if (is_known && job.reader != nullptr) job.reader->push(token, events);
  job.listener->on_output({stop_strings_.pass(std::move(events), /*is_last=*/false), std::move(choice)});
  if (!stop_strings_.matched().empty()) return finish(StopReason::EndOfReply);
  if (job.reader != nullptr && job.reader->is_complete()) return finish(StopReason::TokenLimit);
  check_limits();
}

void Task::check_limits() {
  if (is_over_) return;
  const bool is_reading = must_read_prompt() && reported_ < prompt_size();
  if (!is_reading && end.generated_tokens == job.max_tokens) return finish(StopReason::TokenLimit);
  if (!is_reading && size() >= max_total_tokens_) return finish(StopReason::ContextFull);
  if (job.listener->is_cancelled()) finish(StopReason::Cancelled);
}

void Task::finish(StopReason stop) noexcept try {
  is_over_ = true;
  if (stopwatch_) (end.generated_tokens > 0 ? end.decode_seconds : end.prompt_seconds) = stopwatch_->lap();
  if (job.reader != nullptr && stop_strings_.matched().empty()) {
    std::vector<ReplyEvent> events;
    job.reader->finish(stop == StopReason::EndOfReply ? ReplyEnd::Finished : ReplyEnd::CutShort, events);
    events = stop_strings_.pass(std::move(events), /*is_last=*/true);
    if (!events.empty()) job.listener->on_output({std::move(events)});
  }
  // A stop string may have lain in what the reader held back.
  end.stop_string = stop_strings_.matched();
  end.stop = end.stop_string.empty() ? stop : StopReason::EndOfReply;
} catch (const std::exception&) {
  fail(std::current_exception());
}

void Task::fail(std::exception_ptr failure) noexcept {
  end.failure = std::move(failure);
  is_over_ = true;
}

void Task::report_end() noexcept {
  try {
    job.listener->on_end(end);
  } catch (const std::exception&) {
    return;  // No one is left to report this to, and the other jobs must go on.
  }
}

}  // namespace trivet
