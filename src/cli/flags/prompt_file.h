// The text of a -f flag.
#pragma once

#include <cstddef>
#include <string>

namespace trivet {

/// The most bytes in a prompt or a chat message: four for each token of the largest context.
inline constexpr size_t kMaxPromptBytes = size_t{64} << 20;
/// The same for a text that is only tokenized or scored.
inline constexpr size_t kMaxTextBytes = size_t{1} << 30;

/// Reads a text file or a PDF, or standard input for "-", as UTF-8 with Unix line ends. A longer one is an
/// error.
std::string read_whole_prompt_file(const std::string& path, size_t most_bytes = kMaxTextBytes);

/// The same without the last line break, which llama.cpp also strips from a prompt.
std::string read_prompt_file(const std::string& path, size_t most_bytes = kMaxTextBytes);

/// The same for standard input that no flag has asked for. Empty unless it is a pipe or a file with text.
std::string read_redirected_input(size_t most_bytes);

}  // namespace trivet
