#include "cli/flags/completion.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "cli/flags/single_dash.h"

namespace trivet {
namespace {

/// The parser's state after the words typed so far.
struct Position {
  const CLI::App* command = nullptr;
  const CLI::Option* awaits_value = nullptr;
  size_t positionals = 0;
};

Position position_after(const CLI::App& app, std::span<char* const> words) {
  Position at{&app};
  for (const std::string word : words) {
    if (at.awaits_value != nullptr) {
      if (word != "=") at.awaits_value = nullptr;  // bash cuts --flag=value into three words.
    } else if (word.starts_with('-')) {
      const CLI::Option* option = find_option(*at.command, word);
      if (option != nullptr && option->get_items_expected_min() > 0) at.awaits_value = option;
    } else {
      ++at.positionals;
      for (const CLI::App* command : at.command->get_subcommands({})) {
        if (command->get_name() == word) at = {command};
      }
    }
  }
  return at;
}

/// The values that the help lists: as "f16|q8_0" or "INT|all" for a type, or as "A, B, C" for a description.
std::vector<std::string> listed_values(const CLI::Option& option) {
  std::vector<std::string> values = CLI::detail::split(option.get_type_name(), '|');
  if (values.size() > 1) {
    std::erase_if(values, [](const std::string& value) { return value != CLI::detail::to_lower(value); });
    return values;
  }
  values = CLI::detail::split(option.get_description(), ',');
  for (std::string& value : values) {
    if (CLI::detail::trim(value).find(' ') != std::string::npos) return {};
  }
  return values.size() > 1 ? values : std::vector<std::string>();
}

bool takes_path(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  return option.get_positional() || type.starts_with("PATH") || type.starts_with("FILE");
}

}  // namespace

std::string complete(const CLI::App& app, std::span<char* const> words) {
  const std::string_view start = words.empty() ? "" : words.back();
  const Position at = position_after(app, words.first(words.empty() ? 0 : words.size() - 1));
  std::string lines = "words\n";
  const auto offer = [&](const std::string& word, const std::string& description) {
    if (word.starts_with(start)) lines += word + (description.empty() ? "" : "\t") + description + "\n";
  };

  const std::vector<const CLI::Option*> positionals = at.command->get_options(&CLI::Option::get_positional);
  const CLI::Option* valued = at.awaits_value;
  if (valued == nullptr && !start.starts_with('-') && at.positionals < positionals.size())
    valued = positionals[at.positionals];

  if (valued != nullptr) {
    const std::vector<std::string> values = listed_values(*valued);
    if (values.empty() && takes_path(*valued)) return "files\n";
    for (const std::string& value : values) offer(value, "");
  } else if (at.command == &app && !start.starts_with('-')) {
    for (const CLI::App* command : app.get_subcommands({}))
      offer(command->get_name(), command->get_description());
  } else {
    for (const CLI::Option* option : at.command->get_options()) {
      if (option->get_group() == kNotInHelp) continue;
      for (const std::string& flag : spellings(*option)) offer(flag, option->get_description());
    }
  }
  return lines;
}

}  // namespace trivet
