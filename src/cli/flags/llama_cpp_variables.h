// llama.cpp takes most of its flags from environment variables too, such as LLAMA_ARG_CTX_SIZE.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trivet {

struct LlamaCppVariable {
  std::string name;
  /// The flag that it stands for, as llama.cpp spells it.
  std::string flag;
  std::string value;
};

/// Those that are set, and not empty.
std::vector<LlamaCppVariable> llama_cpp_variables();

/// Reads llama.cpp's words for on and off. Nothing for any other word.
std::optional<bool> parse_switch(std::string_view word);

}  // namespace trivet
