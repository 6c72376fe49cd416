#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace trivet {

/// One line of the doctor's report.
struct Finding {
  enum class Status : uint8_t {
    Fact,
    Passed,
    Warning,  ///< keeps a card from use or slows it, but harms no result
    Failed,
  };

  Status status = Status::Fact;
  std::string subject;
  std::string detail;
  std::string remedy;
  std::optional<double> bytes_per_second;
};

using Findings = std::vector<Finding>;

}  // namespace trivet
