// llama.cpp spells some long flags with one dash (-ngl), which CLI11 cannot. Commands declare them with two.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

namespace trivet {

/// The group of the rarer flags, which help and completion leave out. CLI11's own hidden group would also
/// keep their names out of errors.
inline constexpr const char* kNotInHelp = "rare";

/// The flag as commands declare it: such a flag gets its second dash.
std::string declared_name(const std::string& flag);

/// The option that the whole of `flag` names, or null.
const CLI::Option* find_option(const CLI::App& command, const std::string& flag);

/// An option's flags, as users type them.
std::vector<std::string> spellings(const CLI::Option& option);

/// The message for wrong usage, in which such flags have one dash.
std::string describe_wrong_usage(const CLI::App* app, const CLI::Error& error);

/// Help that shows such flags with one dash.
class SingleDashFormatter final : public CLI::Formatter {
 public:
  std::string make_group(std::string group, bool is_positional,
                         std::vector<const CLI::Option*> options) const override;
  std::string make_option_name(const CLI::Option* option, bool is_positional) const override;
  /// Leaves out the lists of excluded flags, which would show two dashes.
  std::string make_option_opts(const CLI::Option* option) const override;
};

}  // namespace trivet
