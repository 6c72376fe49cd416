#pragma once

#include <compare>
#include <cstdint>
#include <initializer_list>

namespace trivet {

/// Each value has exactly one type. JSON Schema's "number" is Integer or Fraction, and 1.0 is an Integer.
enum class JsonType : uint8_t { Null, Boolean, Integer, Fraction, String, Array, Object };

class JsonTypes {
 public:
  constexpr JsonTypes() = default;
  constexpr JsonTypes(std::initializer_list<JsonType> types) {
    for (const JsonType type : types) bits_ |= 1U << static_cast<int>(type);
  }
  static constexpr JsonTypes all() { return JsonTypes(0x7FU); }
  static constexpr JsonTypes numbers() { return {JsonType::Integer, JsonType::Fraction}; }

  constexpr bool empty() const { return bits_ == 0; }
  constexpr bool has(JsonType type) const { return !(*this & JsonTypes{type}).empty(); }
  constexpr JsonTypes operator&(JsonTypes other) const { return JsonTypes(bits_ & other.bits_); }
  constexpr JsonTypes operator|(JsonTypes other) const { return JsonTypes(bits_ | other.bits_); }
  constexpr JsonTypes operator~() const { return JsonTypes(bits_ ^ all().bits_); }
  auto operator<=>(const JsonTypes&) const = default;  // NOLINT(modernize-use-nullptr)

 private:
  explicit constexpr JsonTypes(unsigned bits) : bits_(bits) {}

  unsigned bits_ = 0;
};

}  // namespace trivet
