#include "engine/benchmark.h"

#include <algorithm>
#include <random>

#include "base/stopwatch.h"

namespace trivet {
namespace {

/// Some sequences that all grow by random tokens together.
class Workload {
 public:
  Workload(Engine& engine, const BenchmarkCase& test)
      : engine_(engine), tokens_(test.context()), runs_(test.sequences) {
    std::minstd_rand random(tokens_.size());
    for (Token& token : tokens_) token = static_cast<Token>(random() % engine.vocabulary());
    for (int i = 0; i < test.sequences; ++i) sequences_.push_back(engine.start_sequence());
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
  }

 private:
  Engine& engine_;
  std::vector<Token> tokens_;
  std::vector<Run> runs_;
  std::vector<Sequence> sequences_;
};

}  // namespace

std::vector<double> time_case(Engine& engine, const BenchmarkCase& test, int repetitions) {
  Workload workload(engine, test);
  workload.extend(test.prompt);
  workload.extend(std::min(test.generated, 1));
  workload.truncate(0);
  workload.extend(test.depth);

  std::vector<double> seconds;
  for (int repetition = 0; repetition < repetitions; ++repetition) {
    workload.truncate(test.depth);
    Stopwatch stopwatch;
    workload.extend(test.prompt);
    for (int token = 0; token < test.generated; ++token) workload.extend(1);
    seconds.push_back(stopwatch.lap());
  }
  return seconds;
}

double bytes_to_generate(const Model& model, const Capacity& capacity, const BenchmarkCase& test) {
  const Hyperparameters& sizes = model.hyperparameters();
  uint64_t weights = model.stored_bytes();
  if (!model.has_tied_output()) weights -= model.file().tensor(kEmbeddingTensor).data.size();

  const size_t per_position = sizes.layers * (row_bytes(capacity.key_type, sizes.kv_width()) +
                                              row_bytes(capacity.value_type, sizes.kv_width()));
  double bytes = 0;
  for (int seen = test.depth + 1; seen <= test.depth + test.generated; ++seen) {
    const int positions = sizes.window > 0 ? std::min(seen, sizes.window) : seen;
    bytes += static_cast<double>(weights + per_position * positions * test.sequences);
  }
  return bytes;
}

}  // namespace trivet
