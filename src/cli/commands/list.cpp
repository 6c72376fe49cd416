#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <nlohmann/json.hpp>
#include <string>

#include "cli/commands/commands.h"
#include "cli/terminal/safe_text.h"
#include "serving/catalogue.h"

namespace trivet {
namespace {

std::string describe_age(std::chrono::system_clock::time_point time) {
  struct Unit {
    const char* name;
    int64_t minutes;
  };
  constexpr int64_t kDay = int64_t{24} * 60;
  constexpr std::array kUnits{Unit{"year", 365 * kDay}, Unit{"month", 30 * kDay}, Unit{"day", kDay},
                              Unit{"hour", 60}, Unit{"minute", 1}};
  const auto age = std::chrono::duration_cast<std::chrono::minutes>(std::chrono::system_clock::now() - time);
  for (const Unit& unit : kUnits) {
    if (const int64_t count = age.count() / unit.minutes; count > 0)
      return fmt::format("{} {}{} ago", count, unit.name, count > 1 ? "s" : "");
  }
  return "just now";
}

void print_models_json(const std::vector<LocalModel>& models) {
  auto list = nlohmann::ordered_json::array();
  for (const LocalModel& model : models) {
    nlohmann::ordered_json& entry = list.emplace_back();
    entry["name"] = model.name;
    entry["path"] = model.path.string();
    entry["bytes"] = model.bytes;
    entry["modified"] = std::chrono::system_clock::to_time_t(model.modified);
    entry["source"] = model.source == LocalModel::Source::Ollama ? "ollama" : "huggingface";
  }
  fmt::print("{}\n", list.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace));
}

void print_models_table(const std::vector<LocalModel>& models) {
  if (models.empty()) return log_info("There are no models yet. Download one with: trivet pull OWNER/NAME");
  constexpr std::string_view kLine = "{:<{}}  {:>10}  {:<14}  {}\n";
  size_t width = 0;
  for (const LocalModel& model : models) width = std::max(width, model.name.size());
  fmt::print(kLine, "name", width, "size", "modified", "source");
  for (const LocalModel& model : models) {
    fmt::print(kLine, safe_for_terminal(model.name), width, format_bytes(model.bytes),
               describe_age(model.modified),
               model.source == LocalModel::Source::Ollama ? "Ollama" : "Hugging Face");
  }
}

void list_models(bool as_json) {
  const Inventory inventory = take_inventory();
  (as_json ? print_models_json : print_models_table)(inventory.models);
  std::fflush(stdout);
  for (const LocalModel& download : inventory.unfinished) {
    log_info(fmt::format(
        "note: an unfinished download takes {}; pull the model again to resume, or run: trivet rm {}",
        format_bytes(download.bytes), download.name));
  }
  for (const std::string& omission : inventory.omissions) log_info("note: " + omission);
}

}  // namespace

void add_list_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("list", "List the models on this machine, Ollama's included");
  const CLI::Option* json = command->add_flag("--json")->description("Print JSON");
  command->footer("Example:\n  trivet list --json");
  command->callback([json] { list_models(json->count() > 0); });
}

}  // namespace trivet
