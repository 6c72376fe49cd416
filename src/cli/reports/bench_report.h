#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/benchmark.h"

namespace trivet {

/// Prints `bench`'s results under llama-bench's field names. Markdown and CSV rows appear as they come.
class BenchReport {
 public:
  /// The settings that the Markdown table shows only if they vary.
  struct Columns {
    bool threads = false;
    bool micro_batch = false;
  };

  /// `format` is "md", "json" or "csv". Keeps a reference to the model.
  BenchReport(std::string format, const Model& model, Columns columns);

  void add(const Plan& plan, int threads, const BenchmarkCase& test, const std::vector<double>& seconds);
  void finish() const;

 private:
  std::optional<double> bandwidth_share(const Plan& plan, const BenchmarkCase& test, double seconds) const;

  std::string format_;
  const Model& model_;
  Columns columns_;
  std::vector<std::string> json_rows_;
};

}  // namespace trivet
