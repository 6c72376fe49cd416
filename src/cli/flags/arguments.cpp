#include "cli/flags/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <string_view>
#include <utility>

#include "base/comma_list.h"
#include "cli/flags/llama_cpp_flags.h"
#include "cli/flags/single_dash.h"

namespace trivet {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// False for "-" and for negative numbers.
bool looks_like_flag(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && !is_digit(word[1]);
}

/// A flag as it was typed, less any "=VALUE".
struct TypedFlag {
  std::string name;
  std::optional<std::string> value;

  explicit TypedFlag(const std::string& word) : name(word.substr(0, word.find('='))) {
    if (name.size() < word.size()) value = word.substr(name.size() + 1);
    if (name.starts_with("--")) std::ranges::replace(name, '_', '-');
  }
};

class ArgumentResolver {
 public:
  ArgumentResolver(const CLI::App& app, std::span<char* const> arguments)
      : app_(app), command_(&app), unread_(arguments.begin(), arguments.end()) {}

  std::vector<std::string> resolve() {
    while (!unread_.empty() && unread_.front() != "--") {
      const std::string word = next_word();
      if (looks_like_flag(word)) {
        resolve_flag(TypedFlag(word));
        continue;
      }
      for (const CLI::App* command : command_->get_subcommands({})) {
        if (command->get_name() == word) command_ = command;
      }
      resolved_.push_back(word);
    }
    resolved_.insert(resolved_.end(), unread_.begin(), unread_.end());
    return std::move(resolved_);
  }

 private:
  std::string next_word() {
    std::string word = std::move(unread_.front());
    unread_.pop_front();
    return word;
  }

  /// Whatever follows a flag is its value, even if that looks like a flag.
  std::string value_of(const TypedFlag& flag) {
    if (flag.value) return *flag.value;
    if (unread_.empty()) throw CLI::ValidationError(fmt::format("{} needs a value", flag.name));
    return next_word();
  }

  void resolve_flag(const TypedFlag& flag) {
    if (const CLI::Option* option = find_option(*command_, flag.name)) return pass_on(flag, *option);
    if (command_ == &app_)
      throw CLI::ValidationError(
          fmt::format("{} needs a command before it, such as run or serve", flag.name));
    const LlamaCppFlag* row = find_llama_cpp_flag(command_->get_name(), flag.name);
    const bool is_ours = !commands_with(flag.name).empty();
    if (row == nullptr || (is_ours && row->kind == LlamaCppFlag::Kind::Refused)) refuse_unknown(flag.name);
    follow(flag, *row);
  }

  void pass_on(const TypedFlag& flag, const CLI::Option& option) {
    const std::string name = declared_name(flag.name);
    if (option.get_items_expected_min() == 0) {
      if (flag.value && !name.starts_with("--")) refuse_value(flag);
      resolved_.push_back(flag.value ? name + "=" + *flag.value : name);
      return;
    }
    std::string value = value_of(flag);
    if (option.get_type_name().starts_with("INT") || option.get_type_name().starts_with("FLOAT")) {
      // CLI11 would read an empty value as 0, and 010 as 8.
      if (value.empty()) throw CLI::ValidationError(fmt::format("{} needs a value", flag.name));
      while (value.size() > 1 && value[0] == '0' && is_digit(value[1])) value.erase(0, 1);
    }
    resolved_.push_back(name);
    resolved_.push_back(std::move(value));
  }

  void follow(const TypedFlag& flag, const LlamaCppFlag& row) {
    using Kind = LlamaCppFlag::Kind;
    if (row.kind == Kind::Refused)
      throw CLI::ValidationError(fmt::format("llama.cpp's {} is not supported: {}", flag.name, row.reason));
    if (row.kind == Kind::Alias) return expand_alias(flag, CLI::detail::split(std::string(row.values), ' '));
    if (row.kind == Kind::Switch && flag.value) refuse_value(flag);
    const bool stands_alone = !flag.value && (unread_.empty() || looks_like_flag(unread_.front()));
    if (row.kind == Kind::Switch || (row.kind == Kind::OptionalValue && stands_alone)) return;
    if (const std::string value = value_of(flag); !row.accepts(value)) {
      throw CLI::ValidationError(
          fmt::format("llama.cpp's {} {} is not supported: {}", flag.name, value, row.reason));
    }
  }

  void expand_alias(const TypedFlag& flag, std::vector<std::string> words) {
    if (find_option(*command_, words[0]) == nullptr) refuse_unknown(flag.name, words[0]);
    if (flag.value && words.size() > 1) refuse_value(flag);
    if (flag.value) words[0] += "=" + *flag.value;
    unread_.insert(unread_.begin(), words.begin(), words.end());
  }

  std::string commands_with(const std::string& flag) const {
    std::string list;
    for (const CLI::App* command : app_.get_subcommands({})) {
      if (find_option(*command, flag) != nullptr) add_to_list(list, command->get_name());
    }
    return list;
  }

  /// `meaning` is the flag that `name` is an alias of, if any.
  [[noreturn]] void refuse_unknown(const std::string& name, const std::string& meaning = {}) const {
    std::string message = fmt::format("{} has no flag {}", command_->get_name(), name);
    if (const std::string others = commands_with(meaning.empty() ? name : meaning); !others.empty()) {
      message += "; it is for " + others;
    } else if (name.size() > 2 && is_digit(name[2]) && find_option(*command_, name.substr(0, 2)) != nullptr) {
      message += fmt::format("; write {} {}", name.substr(0, 2), name.substr(2));
    }
    throw CLI::ValidationError(message);
  }

  [[noreturn]] static void refuse_value(const TypedFlag& flag) {
    throw CLI::ValidationError(fmt::format("{} takes no value", flag.name));
  }

  const CLI::App& app_;
  const CLI::App* command_;
  std::deque<std::string> unread_;
  std::vector<std::string> resolved_;
};

}  // namespace

std::vector<std::string> resolve_arguments(const CLI::App& app, std::span<char* const> arguments) {
  return ArgumentResolver(app, arguments).resolve();
}

void let_last_setting_win(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    const std::string type = option->get_type_name();
    if (option->get_items_expected_max() == 1 && !type.starts_with("TEXT") && !type.starts_with("FILE"))
      option->take_last();
  }
}

}  // namespace trivet
