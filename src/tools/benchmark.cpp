#include "tools/benchmark.h"

#include <algorithm>
#include <random>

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
    const size_t share = tokens_.size() / sequences_.size();
    for (size_t i = 0; i < sequences_.size(); ++i) {
      runs_[i] = {&sequences_[i], std::span(tokens_).subspan(i * share + sequences_[i].size(), count)};
    }
    engine_.evaluate(runs_, 1, [](const Prediction& /*unused*/) {});
  }

  void truncate(int size) {
    for (Sequence& sequence : sequences_) sequence.truncate(size);
    extend(0);  // Restores their slots now, and not while the clock runs.
  }

  void save() {
    for (Sequence& sequence : sequences_) sequence.save();
  }

 private:
  Engine& engine_;
  std::vector<Token> tokens_;
  std::vector<TokenRun> runs_;
  std::minstd_rand random_;
  std::vector<Sequence> sequences_;
};

}  // namespace

std::vector<double> time_case(Engine& engine, const BenchmarkCase& test, int repetitions) {
  Workload workload(engine, test);
  workload.extend(test.prompt);
  workload.extend(std::min(test.generated, 1));
  workload.truncate(0);
  workload.extend(test.depth);
  workload.save();

  std::vector<double> seconds;
  for (int repetition = 0; repetition < repetitions; ++repetition) {
    workload.truncate(test.depth);
    workload.draw_tokens();
    Stopwatch stopwatch;
    workload.extend(test.prompt);
    for (int token = 0; token < test.generated; ++token) workload.extend(1);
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
