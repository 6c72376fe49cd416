// What Trivet does with the flags of llama.cpp that its commands do not declare.
#pragma once

#include <cstdint>
#include <string_view>

namespace trivet {

/// One row of the table. Its lists have spaces between the items.
struct LlamaCppFlag {
  enum class Kind : uint8_t {
    Switch,         ///< asks for what Trivet does anyway
    Value,          ///< the same, if its value is among `values`
    OptionalValue,  ///< the same, and may also stand alone
    Alias,          ///< stands for the arguments in `values`
    Refused,
  };

  Kind kind = Kind::Refused;
  /// In a row that refuses, "--rope-*" stands for all flags that start so.
  std::string_view flags;
  /// If empty, any value will do.
  std::string_view values;
  /// Why the flag, or any other value, is refused.
  std::string_view reason;
  /// If not empty, the row holds for this command alone.
  std::string_view command;

  /// Numbers compare as numbers, so "1.0" is "1".
  bool accepts(std::string_view value) const;
};

/// Null if the table has no row for it.
const LlamaCppFlag* find_llama_cpp_flag(std::string_view command, std::string_view flag);

}  // namespace trivet
