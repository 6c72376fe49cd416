#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/doctor/finding.h"

namespace trivet {

/// Prints findings without private paths: as text at once, or as JSON at the end.
class DoctorReport {
 public:
  explicit DoctorReport(bool as_json) : as_json_(as_json) {}

  void add(std::string_view section, Finding finding);
  void finish() const;
  int failures() const { return count(Finding::Status::Failed); }

 private:
  int count(Finding::Status status) const;
  void print_json() const;

  bool as_json_;
  std::vector<std::pair<std::string, Finding>> findings_;  ///< with their sections
};

}  // namespace trivet
