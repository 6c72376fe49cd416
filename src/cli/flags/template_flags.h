#pragma once

#include <CLI/CLI.hpp>
#include <string>

namespace trivet {

/// What the chat template is told beside the messages.
class TemplateFlags {
 public:
  /// `command` keeps references to this object.
  void add_to(CLI::App& command);

  /// A JSON object, or empty.
  const std::string& variables() const { return variables_; }
  /// Empty leaves it to the template.
  const std::string& reasoning_effort() const { return reasoning_effort_; }

 private:
  void add_variables(const std::string& object);

  std::string variables_;
  std::string reasoning_effort_;
};

}  // namespace trivet
