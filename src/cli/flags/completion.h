// What the scripts in completions/ ask for, with `trivet --complete WORD...`.
#pragma once

#include <CLI/CLI.hpp>
#include <span>
#include <string>

namespace trivet {

/// The completions for the last of `words`, which follow the program's name. The result is the line "files",
/// or the line "words" and then one line for each candidate, with any description after a tab.
std::string complete(const CLI::App& app, std::span<char* const> words);

}  // namespace trivet
