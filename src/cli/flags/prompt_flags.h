#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

namespace trivet {

/// The texts that `run` is given: -p, -f, -sys and -sysf. Each may be repeated. The parts of one message are
/// joined in the order of their flags, with an empty line between two.
class PromptFlags {
 public:
  /// `command` keeps references to this object.
  void add_to(CLI::App& command);

  bool has_prompt() const { return !prompt_.empty(); }
  /// Whether a flag names standard input as its file.
  bool names_standard_input() const;

  /// Nothing if there is no such flag.
  std::optional<std::string> read_system_message() const;
  /// With `takes_input`, redirected standard input comes first, unless a flag has given it another place.
  /// Nothing if there is neither a flag nor such input.
  std::optional<std::string> read_prompt(bool takes_input) const;

 private:
  struct Part {
    std::string text_or_path;
    bool is_file = false;
  };

  static std::string join(std::string text, const std::vector<Part>& parts);

  std::vector<Part> prompt_;
  std::vector<Part> system_;
};

}  // namespace trivet
