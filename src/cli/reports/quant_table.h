// The comparison of a repository's quantizations, which `plan -hf` prints.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "engine/plan/plan.h"

namespace trivet {

struct QuantRow {
  /// What `pull` takes.
  std::string name;
  /// Empty for a folder as it is.
  std::string quant;
  uint64_t bytes = 0;
  /// If there is no plan, `problem` says why.
  std::optional<Plan> plan;
  std::string problem;
  bool is_too_large = false;
  /// In tokens per second.
  std::optional<double> decode_estimate;
};

void print_quant_table(const std::string& repository, const std::vector<QuantRow>& rows);
nlohmann::ordered_json quant_table_json(const std::vector<QuantRow>& rows);

}  // namespace trivet
