// What the scripts in completions/ ask for, with `trivet --complete WORD...`.
#pragma once

#include <CLI/CLI.hpp>
#include <span>
#include <string>

namespace trivet {

/// What may stand for the last of `words`, which follow the program's name. That is the line "files", or else
/// the line "words" and one for each candidate, with any description behind a tab.
std::string complete(const CLI::App& app, std::span<char* const> words);

}  // namespace trivet
