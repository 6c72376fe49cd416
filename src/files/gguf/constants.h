// What GGUF's reader and writer agree on.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "base/error.h"

namespace trivet::gguf {

static_assert(std::endian::native == std::endian::little, "GGUF's numbers are read and written in place");

inline constexpr std::string_view kMagic = "GGUF";
inline constexpr uint32_t kOldestVersion = 2;
inline constexpr uint32_t kVersion = 3;
inline constexpr uint64_t kDefaultAlignment = 32;
inline constexpr std::string_view kAlignmentKey = "general.alignment";

/// The types of metadata values, in the order of their numbers.
enum class ValueType : uint32_t { U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64 };

/// Calls `action` with a zero of the C++ type that a number or a flag is stored as.
template <class Action>
auto with_stored_number(ValueType type, const Action& action) {
  switch (type) {
    case ValueType::U8:
    case ValueType::Bool:
      return action(uint8_t{});
    case ValueType::I8:
      return action(int8_t{});
    case ValueType::U16:
      return action(uint16_t{});
    case ValueType::I16:
      return action(int16_t{});
    case ValueType::U32:
      return action(uint32_t{});
    case ValueType::I32:
      return action(int32_t{});
    case ValueType::U64:
      return action(uint64_t{});
    case ValueType::I64:
      return action(int64_t{});
    case ValueType::F32:
      return action(float{});
    case ValueType::F64:
      return action(double{});
    default:
      throw Error("internal error: a GGUF value type is not a number");
  }
}

}  // namespace trivet::gguf
