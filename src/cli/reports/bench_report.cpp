#include "cli/reports/bench_report.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "base/ascii.h"
#include "base/comma_list.h"

namespace trivet {
namespace {

using Row = nlohmann::ordered_json;

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double sample_deviation(const std::vector<double>& values) {
  if (values.size() < 2) return 0;
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

std::string test_name(const BenchmarkCase& test) {
  return (test.prompt > 0 ? fmt::format("pp{}", test.prompt) : fmt::format("tg{}", test.generated)) +
         (test.drafts > 0 ? fmt::format(" +{}", test.drafts) : "") +
         (test.depth > 0 ? fmt::format(" @ d{}", test.depth) : "") +
         (test.sequences > 1 ? fmt::format(" x{}", test.sequences) : "");
}

std::string cache_name(TensorType type) { return ascii_lower(type_info(type).name); }

Row describe_setup(const Model& model, const Plan& plan, int threads) {
  std::string names;
  std::string descriptions;
  int gpu_layers = 0;
  for (const auto& [budget, part, use] : plan.stages) {
    if (budget.is_cpu && !plan.stages.back().budget.is_cpu) continue;
    names += (names.empty() ? "" : "/") + budget.name;
    if (budget.device != nullptr) add_to_list(descriptions, budget.device->info().description);
    if (!budget.is_cpu && part.shard.index == 0) gpu_layers += part.layers;
  }
  Row row;
  row["model_filename"] = model.file().path.string();
  row["model_type"] =
      fmt::format("{} {:.2f}B", model.architecture(), static_cast<double>(model.parameter_count()) / 1e9);
  row["model_size"] = model.stored_bytes();
  row["model_n_params"] = model.parameter_count();
  row["devices"] = names;
  row["device_info"] = descriptions;
  row["n_gpu_layers"] = gpu_layers;
  row["n_threads"] = threads;
  row["n_ubatch"] = plan.capacity.micro_batch;
  row["type_k"] = cache_name(plan.capacity.key_type);
  row["type_v"] = cache_name(plan.capacity.value_type);
  return row;
}

void print_markdown(const Row& row, BenchReport::Columns columns, bool is_first) {
  std::string titles = "|";
  std::string rules = "|";
  std::string cells = "|";
  const auto add_name = [&](const char* title, size_t width, const Row& name) {
    titles += fmt::format(" {:<{}} |", title, width);
    rules += fmt::format(" {:-<{}} |", "", width);
    cells += fmt::format(" {:<{}} |", name.get<std::string>(), width);
  };
  const auto add_figure = [&](const char* title, size_t width, const std::string& figure) {
    titles += fmt::format(" {:>{}} |", title, width);
    rules += fmt::format(" {:->{}} |", ":", width);
    cells += fmt::format(" {:>{}} |", figure, width);
  };
  add_name("model", 12, row["model_type"]);
  add_figure("size", 10, format_bytes(row["model_size"]));
  add_name("device", 6, row["devices"]);
  add_figure("ngl", 3, row["n_gpu_layers"].dump());
  if (columns.threads) add_figure("threads", 7, row["n_threads"].dump());
  if (columns.micro_batch) add_figure("n_ubatch", 8, row["n_ubatch"].dump());
  add_figure("test", 20, row["test"].get<std::string>());
  add_figure("t/s", 20,
             fmt::format("{:.2f} ± {:.2f}", row["avg_ts"].get<double>(), row["stddev_ts"].get<double>()));
  const Row& share = row["bandwidth_share"];
  add_figure("bandwidth", 9, share.is_null() ? "" : fmt::format("{:.1f}%", 100 * share.get<double>()));
  if (is_first) fmt::print("{}\n{}\n", titles, rules);
  fmt::print("{}\n", cells);
}

std::string csv_field(const Row& value) {
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  std::string field = "\"";
  for (const char c : value.get<std::string>()) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

void print_csv(const Row& row, bool is_first) {
  std::string names;
  std::string fields;
  for (const auto& item : row.items()) {
    if (item.value().is_array()) continue;
    names += "," + item.key();
    fields += "," + csv_field(item.value());
  }
  if (is_first) fmt::print("{}\n", names.substr(1));
  fmt::print("{}\n", fields.substr(1));
}

}  // namespace

BenchReport::BenchReport(std::string format, const Model& model, Columns columns)
    : format_(std::move(format)), model_(model), columns_(columns) {}

std::optional<double> BenchReport::bandwidth_share(const Plan& plan, const BenchmarkCase& test,
                                                   double seconds) const {
  const StagePlan& last = plan.stages.back();
  const bool has_all_weights =
      last.part.first_layer == 0 && last.part.shard_count() == 1 && last.use.host_experts == 0;
  if (test.generated == 0 || test.drafts > 0 || !has_all_weights || last.budget.device == nullptr)
    return std::nullopt;
  const double peak = last.budget.device->info().peak_bandwidth;
  if (peak <= 0) return std::nullopt;
  return bytes_to_generate(model_, plan, test) / seconds / peak;
}

void BenchReport::add(const Plan& plan, int threads, const BenchmarkCase& test,
                      const std::vector<double>& seconds) {
  std::vector<double> rates = seconds;
  for (double& rate : rates) rate = static_cast<double>(test.timed_tokens()) / rate;

  Row row = describe_setup(model_, plan, threads);
  row["test"] = test_name(test);
  row["n_prompt"] = test.prompt;
  row["n_gen"] = test.generated;
  row["n_depth"] = test.depth;
  row["n_parallel"] = test.sequences;
  row["n_draft"] = test.drafts;
  row["avg_ns"] = std::llround(1e9 * mean(seconds));
  row["stddev_ns"] = std::llround(1e9 * sample_deviation(seconds));
  row["avg_ts"] = mean(rates);
  row["stddev_ts"] = sample_deviation(rates);
  row["bandwidth_share"] = nullptr;
  if (const auto share = bandwidth_share(plan, test, mean(seconds))) row["bandwidth_share"] = *share;
  row["samples_ts"] = rates;

  if (format_ == "md") print_markdown(row, columns_, json_rows_.empty());
  if (format_ == "csv") print_csv(row, json_rows_.empty());
  std::fflush(stdout);
  json_rows_.push_back(row.dump(-1, ' ', false, Row::error_handler_t::replace));
}

void BenchReport::finish() const {
  if (format_ != "json") return;
  for (const std::string& row : json_rows_)
    fmt::print("{}\n  {}", &row == json_rows_.data() ? "[" : ",", row);
  fmt::print("\n]\n");
}

}  // namespace trivet
