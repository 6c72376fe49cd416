#include "cli/chat/chat_loop.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/log.h"
#include "base/os/home_folder.h"
#include "base/os/terminal.h"
#include "cli/flags/llama_cpp_variables.h"
#include "cli/flags/suggestion.h"

namespace trivet {
namespace {

/// Takes a path as it is typed, or as a terminal quotes a file that is dropped on it.
std::filesystem::path typed_path(std::string text) {
  std::error_code ignored;
  if (std::filesystem::exists(text, ignored)) return text;
  if (text.size() > 2 && text.front() == text.back() && (text[0] == '\'' || text[0] == '"')) {
    text = text.substr(1, text.size() - 2);
  } else {
    text = CLI::detail::find_and_replace(text, "\\ ", " ");
  }
  if (!text.starts_with("~/")) return text;
  return home_folder().value_or("~") / text.substr(2);
}

void load_chat(Chat& chat, const std::string& argument) {
  std::error_code ignored;
  const size_t space = argument.rfind(' ');
  const char* const end = argument.data() + argument.size();
  size_t number = 0;
  const bool has_number = space != std::string::npos &&
                          !std::filesystem::exists(typed_path(argument), ignored) &&
                          std::from_chars(&argument[space + 1], end, number).ptr == end;
  has_number ? chat.load(typed_path(argument.substr(0, space)), number) : chat.load(typed_path(argument), {});
}

void switch_reasoning(Chat& chat, const std::string& argument) {
  const std::optional<bool> reasons = parse_switch(argument);
  if (!reasons) fail("write /reasoning on or /reasoning off");
  chat.set_reasoning(*reasons);
}

void print_chat_help(Chat& chat, const std::string& argument);

struct ChatCommand {
  std::string_view name;
  /// What follows the name. Empty if nothing may.
  std::string_view argument;
  /// Empty for another program's name for a command, which the help leaves out.
  std::string_view help;
  /// Null for leaving.
  void (*run)(Chat& chat, const std::string& argument);
};

constexpr auto kChatCommands = std::to_array<ChatCommand>({
    {"/read", "FILE", "Attach a text file, a PDF or an image to your next message",
     [](Chat& chat, const std::string& file) { chat.attach(typed_path(file)); }},
    {"/retry", "", "Replace the last reply with a new one",
     [](Chat& chat, const std::string&) { chat.retry(); }},
    {"/undo", "", "Take back the attached files, or your last message and its reply",
     [](Chat& chat, const std::string&) { chat.undo(); }},
    {"/reasoning", "on|off", "Let the model reason before it answers, or not", switch_reasoning},
    {"/save", "FILE", "Save the chat",
     [](Chat& chat, const std::string& file) { chat.save(typed_path(file)); }},
    {"/load", "FILE", "Go on with a saved chat, in place of this one", load_chat},
    {"/clear", "", "Forget all but the system message", [](Chat& chat, const std::string&) { chat.clear(); }},
    {"/help", "", "Show this", print_chat_help},
    {"/exit", "", "Leave", nullptr},
    {"/regen", "", "", [](Chat& chat, const std::string&) { chat.retry(); }},
    {"/?", "", "", print_chat_help},
    {"/bye", "", "", nullptr},
    {"/quit", "", "", nullptr},
});

void print_chat_help(Chat& /*chat*/, const std::string& /*argument*/) {
  const auto print = [](std::string_view keys, std::string_view help) {
    if (!help.empty()) log_info(fmt::format("  {:<18} {}", keys, help));
  };
  for (const ChatCommand& command : kChatCommands)
    print(fmt::format("{} {}", command.name, command.argument), command.help);
  print("\\ and Enter", "Start a new line");
  print("Up, Down", "Bring back an earlier message");
  print("Ctrl-C", "Stop a reply, or clear the line; on an empty line, leave");
}

/// Null if the word is no command and resembles none, as with a path or Qwen's /no_think.
const ChatCommand* find_chat_command(const std::string& word) {
  if (!word.starts_with('/')) return nullptr;
  std::vector<std::string> names;
  for (const ChatCommand& command : kChatCommands) {
    if (command.name == word) return &command;
    if (!command.help.empty()) names.emplace_back(command.name.substr(1));
  }
  std::string suggestion = suggest_spelling(word.substr(1), names);
  if (suggestion.empty()) return nullptr;
  fail("there is no command {}{} To send it as a message, start with a space", word,
       suggestion.insert(suggestion.rfind(' ') + 1, "/"));
}

/// Returns false if the user leaves.
bool follow_message(Chat& chat, const UserMessage& message, bool may_use_files) {
  const std::string& text = message.text;
  const std::string word = text.substr(0, text.find(' '));
  const ChatCommand* command = message.is_literal ? nullptr : find_chat_command(word);
  if (command == nullptr) {
    if (!text.empty()) chat.answer(text);
    return true;
  }
  const std::string argument = CLI::detail::trim_copy(text.substr(word.size()));
  if (argument.empty() && !command->argument.empty()) fail("write {} {}", word, command->argument);
  if (!argument.empty() && command->argument.empty()) fail("{} takes nothing after it", word);
  if (command->argument == "FILE" && !may_use_files)
    fail("piped text may use {} only with -i; to give the model all of it as one prompt, add -f -", word);
  if (command->run != nullptr) command->run(chat, argument);
  return command->run != nullptr;
}

}  // namespace

void run_chat_loop(Chat& chat, ChatInput& input, std::optional<std::string> first_message, bool trusts_pipe) {
  const bool has_user = is_terminal(stdin);
  if (has_user)
    log_info("Type a message, or /help for the commands. Ctrl-C stops a reply, and Ctrl-D leaves.");
  std::optional<UserMessage> message =
      first_message ? UserMessage{*std::move(first_message), /*is_literal=*/true} : input.read_message();
  for (; message; message = input.read_message()) {
    try {
      if (!follow_message(chat, *message, has_user || trusts_pipe)) return;
    } catch (const PromptTooLong& error) {
      const bool is_file = message->text.starts_with("/read ") && !message->is_literal;
      if (is_file && !has_user) throw;
      log_warning(
          fmt::format("{}. The chat goes on without that {}", error.what(), is_file ? "file" : "message"));
    } catch (const Error& error) {
      if (!has_user) throw;
      log_info(fmt::format("error: {}", error.what()));
    }
  }
}

}  // namespace trivet
