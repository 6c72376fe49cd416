#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>

namespace trivet {

/// The chat template, what it is told beside the messages, and how much the model may reason.
class TemplateFlags {
 public:
  /// `command` keeps references to this object.
  void add_to(CLI::App& command);

  /// The Jinja that replaces the model's own template, if any.
  const std::optional<std::string>& source() const { return source_; }
  /// A JSON object, or empty.
  std::string variables() const;
  /// Empty leaves it to the template.
  const std::string& reasoning_effort() const { return reasoning_effort_; }
  /// As Job::reasoning_budget.
  int reasoning_budget() const { return reasoning_budget_; }
  /// What --reasoning says. Nothing for auto.
  std::optional<bool> reasons() const { return reasoning_budget_ == 0 ? std::optional(false) : reasons_; }

 private:
  void add_template_source_flags(CLI::App& command);

  std::optional<std::string> source_;
  std::string variables_;
  std::string reasoning_effort_;
  std::optional<bool> reasons_;
  int reasoning_budget_ = -1;
};

/// Adds `enable_thinking` to a template's variables, which are a JSON object or empty.
std::string with_reasoning(const std::string& variables, bool reasons);

}  // namespace trivet
