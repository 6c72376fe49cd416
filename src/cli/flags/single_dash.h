// llama.cpp spells some long flags with one dash (-ngl), which CLI11 cannot. Commands declare them with two.
#pragma once

#include <CLI/CLI.hpp>
#include <span>
#include <string>
#include <vector>

namespace trivet {

/// Gives such flags their second dash. Values of options stay as they are.
std::vector<std::string> double_the_dashes(const CLI::App& app, std::span<char* const> arguments);

/// An option's flags, as users type them.
std::vector<std::string> spellings(const CLI::Option& option);

/// The message for wrong usage, in which such flags have one dash.
std::string describe_wrong_usage(const CLI::App* app, const CLI::Error& error);

/// Help that shows such flags with one dash.
class SingleDashFormatter final : public CLI::Formatter {
 public:
  std::string make_option_name(const CLI::Option* option, bool is_positional) const override;
  /// Leaves out the lists of excluded flags, which would show two dashes.
  std::string make_option_opts(const CLI::Option* option) const override;
};

}  // namespace trivet
