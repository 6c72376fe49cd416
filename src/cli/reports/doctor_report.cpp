#include "cli/reports/doctor_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "tools/doctor/facts.h"

namespace trivet {
namespace {

struct StatusNames {
  std::string_view text;
  std::string_view json;
};

StatusNames names_of(Finding::Status status) {
  constexpr std::array<StatusNames, 4> kNames{
      {{"", "fact"}, {"ok", "passed"}, {"WARN", "warning"}, {"FAIL", "failed"}}};
  return kNames.at(static_cast<size_t>(status));
}

}  // namespace

void DoctorReport::add(std::string_view section, Finding finding) {
  finding.detail = without_private_paths(finding.detail);
  if (!as_json_) {
    if (findings_.empty() || findings_.back().first != section) {
      fmt::print("{}{}\n", findings_.empty() ? "" : "\n", section);
    }
    fmt::print("  {:<4}  {}: {}\n", names_of(finding.status).text, finding.subject, finding.detail);
    if (!finding.remedy.empty()) fmt::print("        remedy: {}\n", finding.remedy);
    std::fflush(stdout);
  }
  findings_.emplace_back(section, std::move(finding));
}

void DoctorReport::finish() const {
  if (as_json_) {
    print_json();
  } else {
    fmt::print("\nFailed checks: {}. Warnings: {}.\n", failures(), count(Finding::Status::Warning));
  }
  std::fflush(stdout);
}

int DoctorReport::count(Finding::Status status) const {
  return static_cast<int>(
      std::ranges::count(findings_, status, [](const auto& entry) { return entry.second.status; }));
}

void DoctorReport::print_json() const {
  nlohmann::ordered_json report{{"passed", failures() == 0}};
  for (const auto& [section, finding] : findings_) {
    nlohmann::ordered_json& entry = report["findings"].emplace_back();
    entry["section"] = section;
    entry["status"] = names_of(finding.status).json;
    entry["subject"] = finding.subject;
    entry["detail"] = finding.detail;
    if (!finding.remedy.empty()) entry["remedy"] = finding.remedy;
    if (finding.bytes_per_second) entry["bytes_per_second"] = *finding.bytes_per_second;
  }
  fmt::print("{}\n", report.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace));
}

}  // namespace trivet
