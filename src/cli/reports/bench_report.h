#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/benchmark.h"

namespace trivet {

/// Prints `bench`'s results under llama-bench's field names. Markdown and CSV rows appear as they come.
class BenchReport {
 public:
  /// `format` is "md", "json" or "csv". Keeps references to the model and the plan.
  BenchReport(std::string format, const Model& model, const Plan& plan, int threads);

  void add(const BenchmarkCase& test, const std::vector<double>& seconds);
  void finish() const;

 private:
  std::optional<double> bandwidth_share(const BenchmarkCase& test, double seconds) const;

  std::string format_;
  const Model& model_;
  const Plan& plan_;
  int threads_;
  std::vector<std::string> json_rows_;
};

}  // namespace trivet
