// Limits on numbers, in exact decimal arithmetic.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "text/grammar/grammar.h"
#include "text/json/json.h"

namespace trivet {

struct NumberLimit {
  enum class Kind : uint8_t { Minimum, ExclusiveMaximum, Maximum, ExclusiveMinimum, MultipleOf };

  Kind kind;
  /// As decimal_text() writes it.
  std::string number;

  /// The keyword of JSON Schema.
  const char* keyword() const;
  /// The negated limit. Not defined for MultipleOf.
  NumberLimit opposite() const;
  bool is_met_by(const Json& value) const;

  auto operator<=>(const NumberLimit&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// The shortest decimal text that gives this value.
std::string decimal_text(const Json& number);

/// Reads the numbers that meet some limits, and that a double can hold.
class NumberAutomaton : public Automaton {
 public:
  /// Null if there is no such number. Integers are written without a point or an exponent.
  static std::shared_ptr<NumberAutomaton> of(std::span<const NumberLimit> limits, bool is_integer);

  /// All the allowed numbers, if they are integers and there are at most `most`.
  virtual std::optional<std::vector<int64_t>> few_integers(int most) const = 0;
};

}  // namespace trivet
