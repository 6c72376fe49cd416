#include "cli/flags/prompt_flags.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "cli/flags/prompt_file.h"

namespace trivet {

void PromptFlags::add_to(CLI::App& command) {
  const auto add = [&](const char* names, std::vector<Part>& parts, bool is_file, const char* help) {
    const auto add_part = [&parts, is_file](const std::string& given) { parts.push_back({given, is_file}); };
    return command.add_option_function<std::string>(names, add_part, help)
        ->type_name(is_file ? "FILE" : "TEXT")
        ->trigger_on_parse();
  };
  add("-p,--prompt", prompt_, false, "Answer this, and exit");
  add("-f,--file", prompt_, true, "Add text files or PDFs to the prompt; - is standard input");
  add("--sys,--system-prompt", system_, false, "The system message");
  add("--sysf,--system-prompt-file", system_, true, "The same, from a file");
}

bool PromptFlags::names_standard_input() const {
  const auto is_input = [](const Part& part) {
    const std::string& path = part.text_or_path;
    std::error_code is_no_file;
    // Pipes cannot be compared by path, so the usual names of standard input count too.
    return part.is_file && (path == "-" || path == "/dev/stdin" || path == "/dev/fd/0" ||
                            std::filesystem::equivalent(path, "/dev/stdin", is_no_file));
  };
  return std::ranges::any_of(prompt_, is_input) || std::ranges::any_of(system_, is_input);
}

std::optional<std::string> PromptFlags::read_system_message() const {
  return system_.empty() ? std::nullopt : std::optional(join("", system_));
}

std::optional<std::string> PromptFlags::read_prompt(bool takes_input) const {
  std::string input = takes_input && !names_standard_input() ? read_redirected_input(kMaxPromptBytes) : "";
  if (input.empty() && prompt_.empty()) return std::nullopt;
  return join(std::move(input), prompt_);
}

std::string PromptFlags::join(std::string text, const std::vector<Part>& parts) {
  for (const auto& [text_or_path, is_file] : parts) {
    const std::string part = is_file ? read_prompt_file(text_or_path, kMaxPromptBytes) : text_or_path;
    text.append(text.empty() || part.empty() ? "" : "\n\n").append(part);
  }
  return text;
}

}  // namespace trivet
