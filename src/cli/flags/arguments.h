#pragma once

#include <CLI/CLI.hpp>
#include <span>
#include <string>
#include <vector>

namespace trivet {

/// Turns the program's arguments into ones that CLI11 cannot misread. On its own, CLI11 would take -hff for
/// -h, and -ctkd for -c with the value "tkd". Here a flag is always a whole word: one that the command
/// declares, or one in the table of llama.cpp's flags. Throws a CLI::ValidationError that names any other.
/// llama.cpp's environment variables add the flags that the arguments leave unset.
std::vector<std::string> resolve_arguments(const CLI::App& app, std::span<char* const> arguments);

/// Lets a later -c, --temp or the like override an earlier one, as in llama.cpp. Text is never overridden.
void let_last_setting_win(CLI::App& command);

}  // namespace trivet
