// Times an engine by llama-bench's method.
#pragma once

#include <vector>

#include "engine/engine.h"

namespace trivet {

/// Each of `sequences` holds `depth` tokens, and then takes a prompt or generates. The tokens are random.
struct BenchmarkCase {
  int prompt = 0;
  int generated = 0;
  int depth = 0;
  int sequences = 1;
  /// With each generated token, so many draft tokens are verified and rejected. A draft head makes them.
  int drafts = 0;

  int64_t timed_tokens() const { return int64_t{sequences} * (prompt + generated); }
  int64_t context() const { return timed_tokens() + int64_t{sequences} * (depth + drafts); }
};

/// The seconds that each repetition takes, after a warm-up. Every generated token is waited for.
std::vector<double> time_case(Engine& engine, const BenchmarkCase& test, int repetitions);

/// The bytes that generating must read: in each step, the weights once and every sequence's keys and values.
double bytes_to_generate(const Model& model, const Plan& plan, const BenchmarkCase& test);

}  // namespace trivet
