#include "cli/flags/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "base/comma_list.h"
#include "base/log.h"
#include "base/os/environment.h"
#include "cli/flags/llama_cpp_flags.h"
#include "cli/flags/llama_cpp_variables.h"
#include "cli/flags/single_dash.h"
#include "cli/flags/suggestion.h"

namespace trivet {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// False for "-" and for negative numbers.
bool looks_like_flag(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && !is_digit(word[1]);
}

/// Whether a word after `run -f FILE` is one more file, as from `-f *.txt`, and not the model.
bool names_document(const std::filesystem::path& word) {
  std::error_code is_no_file;
  return word.extension() != ".gguf" && std::filesystem::is_regular_file(word, is_no_file);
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
      } else if (command_ == &app_) {
        enter_command(word);
      } else {
        has_positional_ = true;
        resolved_.push_back(word);
      }
    }
    const std::deque<std::string> positionals = std::exchange(unread_, {});
    has_positional_ = has_positional_ || positionals.size() > 1;
    add_variables();
    resolved_.insert(resolved_.end(), positionals.begin(), positionals.end());
    return std::move(resolved_);
  }

 private:
  void enter_command(const std::string& word) {
    std::vector<std::string> names;
    for (const CLI::App* command : app_.get_subcommands({})) {
      if (command->check_name(word)) command_ = command;
      names.push_back(command->get_name());
    }
    if (word == "help") return unread_.push_back("--help");
    if (command_ == &app_)
      throw CLI::ValidationError(
          fmt::format("trivet has no command {}{}", word, suggest_spelling(word, names)));
    resolved_.push_back(word);
  }

  /// As in llama.cpp, the benchmark and the tools that load no model read no variables.
  void add_variables() {
    const std::string& command = command_->get_name();
    if (find_option(*command_, "--ctx-size") == nullptr || command == "bench" || is_given("--help")) return;
    const bool has_model = has_positional_ || is_given("--model") || is_given("--hf-repo");
    std::string used;
    for (const LlamaCppVariable& variable : llama_cpp_variables()) {
      const std::string& flag = variable.flag;
      if (has_model && (flag == "--model" || flag == "--hf-repo" || flag == "--hf-file")) continue;
      try {
        if (add_variable(variable)) add_to_list(used, variable.name);
      } catch (const CLI::ValidationError& error) {
        // What a server is asked for and lacks may be a protection, such as TLS.
        if (command == "serve") throw CLI::ValidationError(variable.name, error.what());
        log_warning(fmt::format("{} is ignored: {}", variable.name, error.what()));
      }
    }
    if (!used.empty()) log_info("note: set by the environment: " + used);
  }

  /// Returns whether the variable sets anything.
  bool add_variable(const LlamaCppVariable& variable) {
    TypedFlag flag(variable.flag);
    const LlamaCppFlag* row = find_llama_cpp_flag(command_->get_name(), flag.name);
    if (row != nullptr && row->kind == LlamaCppFlag::Kind::Alias &&
        row->values.find(' ') == std::string_view::npos)
      flag.name = row->values;
    const CLI::Option* option = find_option(*command_, flag.name);
    if (option != nullptr ? is_settled(*option) : !commands_with(flag.name).empty()) return false;

    using enum LlamaCppFlag::Kind;
    const bool is_switch = option != nullptr
                               ? option->get_items_expected_min() == 0
                               : row != nullptr && (row->kind == Switch || row->kind == Refused);
    if (!is_switch || !parse_switch(variable.value)) {
      flag.value = variable.value;
    } else if (parse_switch(variable.value) == false) {
      // A switch that is off asks for its opposite, if there is one.
      flag.name.insert(2, "no-");
      if (find_option(*command_, flag.name) == nullptr &&
          find_llama_cpp_flag(command_->get_name(), flag.name) == nullptr)
        return false;
    }
    const size_t size = resolved_.size();
    resolve_flag(flag);
    return resolved_.size() > size;
  }

  bool is_given(const std::string& flag) const { return given_.contains(find_option(*command_, flag)); }

  /// Whether a flag, or a variable of Trivet's own, has decided the option.
  bool is_settled(const CLI::Option& option) const {
    const auto was_given = [this](const CLI::Option* other) { return given_.contains(other); };
    return was_given(&option) || std::ranges::any_of(option.get_excludes(), was_given) ||
           environment_variable(option.get_envname().c_str());
  }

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
      throw CLI::ValidationError(fmt::format("{} needs a command before it, such as run or serve{}",
                                             flag.name, suggest_flag(flag.name)));
    const LlamaCppFlag* row = find_llama_cpp_flag(command_->get_name(), flag.name);
    const bool is_ours = !commands_with(flag.name).empty();
    if (row == nullptr || (is_ours && row->kind == LlamaCppFlag::Kind::Refused)) refuse_unknown(flag.name);
    follow(flag, *row);
  }

  void pass_on(const TypedFlag& flag, const CLI::Option& option) {
    const std::string name = declared_name(flag.name);
    given_.insert(&option);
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
    if (command_->get_name() == "run" && option.check_lname("file") && !unread_.empty() &&
        !looks_like_flag(unread_.front()) && names_document(unread_.front()))
      unread_.push_front(name);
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

  std::string suggest_flag(const std::string& typed) const {
    std::vector<std::string> flags;
    for (const CLI::Option* option : command_->get_options()) {
      for (std::string& flag : spellings(*option)) flags.push_back(std::move(flag));
    }
    return suggest_spelling(typed, flags);
  }

  /// `meaning` is the flag that `name` is an alias of, if any.
  [[noreturn]] void refuse_unknown(const std::string& name, const std::string& meaning = {}) const {
    std::string message = fmt::format("{} has no flag {}", command_->get_name(), name);
    if (const std::string others = commands_with(meaning.empty() ? name : meaning); !others.empty()) {
      message += "; it is for " + others;
    } else if (name.size() > 2 && is_digit(name[2]) && find_option(*command_, name.substr(0, 2)) != nullptr) {
      message += fmt::format("; write {} {}", name.substr(0, 2), name.substr(2));
    } else {
      message += suggest_flag(name);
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
  std::set<const CLI::Option*> given_;
  bool has_positional_ = false;
};

}  // namespace

std::vector<std::string> resolve_arguments(const CLI::App& app, std::span<char* const> arguments) {
  return ArgumentResolver(app, arguments).resolve();
}

void let_last_setting_win(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    const std::string type = option->get_type_name();
    const bool is_text = type.starts_with("TEXT") || type.starts_with("FILE") || type.starts_with("JSON");
    if (option->get_items_expected_max() == 1 && !is_text) option->take_last();
  }
}

}  // namespace trivet
