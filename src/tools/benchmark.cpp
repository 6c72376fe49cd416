#include "tools/benchmark.h"

#include <algorithm>
#include <random>

#include "base/fail.h"
#include "base/stopwatch.h"

namespace trivet {
namespace {

/// Some sequences that all grow by random tokens together.
class Workload {
 public:
  Workload(Engine& engine, const BenchmarkCase& test)
      : engine_(engine), tokens_(test.context()), runs_(test.sequences), random_(tokens_.size()) {
    draw_tokens();
    for (int i = 0; i < test.sequences; ++i) sequences_.push_back(engine.start_sequence());
  }

  /// A cache of experts would learn tokens that came again.
  void draw_tokens() {
    for (Token& token : tokens_) token = static_cast<Token>(random_() % engine_.vocabulary());
  }

  void extend(int count) {
    take_runs(count, 1);
    engine_.evaluate(runs_, 1, [](const Prediction& /*unused*/) {});
  }

  void generate(int drafts) {
    if (drafts == 0) return extend(1);
    const int size = sequences_.front().size() + 1;
    if (engine_.plan().capacity.has_draft_head && size > 1) guess(drafts);
    take_runs(1 + drafts, 1 + drafts);
    for (Sequence& sequence : sequences_) engine_.prepare_to_verify(sequence, 1 + drafts);
    engine_.verify_drafts(runs_, 1, [](const Prediction& /*unused*/) { return false; });
    // Those that returned to a snapshot evaluate their token again.
    for (size_t i = 0; i < sequences_.size(); ++i) {
      if (const int behind = size - sequences_[i].size(); behind > 0)
        engine_.evaluate(next_run(i, behind, 1), 1, [](const Prediction& /*unused*/) {});
    }
  }

  void truncate(int size) {
    for (Sequence& sequence : sequences_) sequence.truncate(size);
    extend(0);  // Restores their slots now, and not while the clock runs.
  }

  void save() {
    for (Sequence& sequence : sequences_) sequence.save();
  }

 private:
  void guess(int drafts) {
    const int last = sequences_.front().size() + drafts - 1;
    take_runs(1, 1);
    engine_.guess(runs_, 1, [last](const Prediction& guess) {
      return guess.position < last ? std::optional(guess.candidates.front().id) : std::nullopt;
    });
  }

  TokenRun next_run(size_t index, int count, int predictions) {
    const size_t first = index * (tokens_.size() / sequences_.size()) + sequences_[index].size();
    return {&sequences_[index], std::span(tokens_).subspan(first, count), predictions};
  }

  void take_runs(int count, int predictions) {
    for (size_t i = 0; i < sequences_.size(); ++i) runs_[i] = next_run(i, count, predictions);
  }

  Engine& engine_;
  std::vector<Token> tokens_;
  std::vector<TokenRun> runs_;
  std::minstd_rand random_;
  std::vector<Sequence> sequences_;
};

}  // namespace

std::vector<double> time_case(Engine& engine, const BenchmarkCase& test, int repetitions) {
  if (const int tokens = test.sequences * (1 + test.drafts);
      test.drafts > 0 && tokens > engine.verify_tokens()) {
    fail("a step that verifies drafts holds at most {} tokens here, and not {}; use a smaller --draft or -np",
         engine.verify_tokens(), tokens);
  }
  Workload workload(engine, test);
  workload.extend(test.prompt);
  if (test.generated > 0) workload.generate(test.drafts);
  workload.truncate(0);
  workload.extend(test.depth);
  workload.save();

  std::vector<double> seconds;
  for (int repetition = 0; repetition < repetitions; ++repetition) {
    workload.truncate(test.depth);
    workload.draw_tokens();
    Stopwatch stopwatch;
    workload.extend(test.prompt);
    for (int token = 0; token < test.generated; ++token) workload.generate(test.drafts);
    seconds.push_back(stopwatch.lap());
  }
  return seconds;
}

double bytes_to_generate(const Model& model, const Plan& plan, const BenchmarkCase& test) {
  const Capacity& capacity = plan.capacity;
  const uint64_t per_position =
      plan.sum(&MemoryUse::paged) / (static_cast<uint64_t>(capacity.pages()) * kPageTokens);
  const uint64_t per_window_position = plan.window_page_bytes() / kPageTokens;
  const uint64_t state_traffic = 2 * plan.state_slot_bytes();
  double bytes = 0;
  for (int seen = test.depth + 1; seen <= test.depth + test.generated; ++seen) {
    const uint64_t per_sequence = per_position * std::min(seen, model.needs().max_attended) +
                                  per_window_position * std::min(seen, capacity.window) + state_traffic;
    bytes += model.needs().bytes_per_token + static_cast<double>(per_sequence * test.sequences);
  }
  return bytes;
}

}  // namespace trivet
