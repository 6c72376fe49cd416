#include "cli/reports/quant_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/comma_list.h"
#include "base/log.h"
#include "cli/reports/plan_report.h"
#include "cli/terminal/safe_text.h"

namespace trivet {
namespace {

std::string label_of(const QuantRow& row) {
  return row.quant.empty() ? "safetensors" : safe_for_terminal(row.quant);
}

/// "SYCL0", or "CPU (layers 0-5), SYCL0 (layers 6-35)".
std::string describe_fit(const Plan& plan) {
  const auto has_layers = [](const StagePlan& stage) { return stage.part.layers > 0; };
  const bool is_split = std::ranges::count_if(plan.stages, has_layers) > 1;
  std::string text;
  for (const StagePlan& stage : plan.stages) {
    if (has_layers(stage))
      add_to_list(text, stage.budget.name + (is_split ? " (" + describe_layers(stage.part) + ")" : ""));
  }
  const uint64_t on_host = plan.sum(&MemoryUse::host_experts);
  return on_host == 0 ? text : fmt::format("{}, with {} in host memory", text, format_bytes(on_host));
}

}  // namespace

void print_quant_table(const std::string& repository, const std::vector<QuantRow>& rows) {
  constexpr std::string_view kLine = "{:<{}}  {:>10}  {:>8}  {:>8}  {}\n";
  size_t width = std::string_view("quant").size();
  for (const QuantRow& row : rows) width = std::max(width, label_of(row).size());
  fmt::print(kLine, "quant", width, "size", "context", "tokens/s", "runs on");
  for (const QuantRow& row : rows) {
    const std::string fit = row.plan           ? describe_fit(*row.plan)
                            : row.is_too_large ? "does not fit"
                                               : "refused: " + safe_for_terminal(row.problem);
    fmt::print(kLine, label_of(row), width, row.bytes > 0 ? format_bytes(row.bytes) : "-",
               row.plan ? std::to_string(row.plan->capacity.context) : "-",
               row.decode_estimate ? fmt::format("{:.1f}", *row.decode_estimate) : "-", fit);
  }
  fmt::print("\ntokens/s is what memory bandwidth allows for one short chat; it is an estimate.\n");
  if (std::ranges::any_of(rows, [](const QuantRow& row) { return row.plan && !row.decode_estimate; }))
    fmt::print("Where a GPU's bandwidth is unknown, state it in GB/s with --bandwidth.\n");
  const bool has_folder = std::ranges::any_of(rows, [](const QuantRow& row) { return row.quant.empty(); });
  fmt::print("Download one with: trivet pull {}:QUANT{}\n", repository,
             has_folder ? ", or without :QUANT for safetensors" : "");
}

nlohmann::ordered_json quant_table_json(const std::vector<QuantRow>& rows) {
  auto list = nlohmann::ordered_json::array();
  for (const QuantRow& row : rows) {
    nlohmann::ordered_json& entry = list.emplace_back();
    entry["name"] = row.name;
    entry["bytes"] = row.bytes;
    entry["fits"] = row.plan.has_value();
    if (row.plan) {
      entry.update(plan_json(*row.plan));
    } else {
      entry["error"] = row.problem;
    }
    if (row.decode_estimate) entry["decode_estimate"] = *row.decode_estimate;
  }
  return list;
}

}  // namespace trivet
