// The text of a -f flag.
#pragma once

#include <string>

namespace trivet {

/// Reads a file, or standard input for "-", as UTF-8 with Unix line ends.
std::string read_whole_prompt_file(const std::string& path);

/// The same less its last line break, which llama.cpp takes for no part of a prompt either.
std::string read_prompt_file(const std::string& path);

}  // namespace trivet
