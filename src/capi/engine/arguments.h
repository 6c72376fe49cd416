// Reads and checks what a C caller passes.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

#include "capi/engine/call.h"

namespace trivet::api {

template <class T>
T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr) refuse(TRIVET_BAD_VALUE, "{} is NULL", name);
  return *pointer;
}

template <class T>
std::span<const T> array(const T* data, size_t count, std::string_view name) {
  if (data == nullptr && count > 0) refuse(TRIVET_BAD_VALUE, "{} is NULL, but its length is {}", name, count);
  return {data, count};
}

template <class T>
T in_range(T value, std::type_identity_t<T> least, std::type_identity_t<T> most, std::string_view name) {
  const bool is_in_range = value >= least && value <= most;  // A NaN is not.
  if (!is_in_range) refuse(TRIVET_BAD_VALUE, "{} is {}, but must be from {} to {}", name, value, least, most);
  return value;
}

/// How much of a struct with a `size` the caller's release and this one have in common.
template <class Struct>
size_t common_size(const Struct* given, std::string_view name) {
  constexpr size_t kLargest = 4096;
  const size_t size = required(given, name).size;
  if (size == 0 || size % alignof(Struct) != 0 || size > kLargest)
    refuse(TRIVET_BAD_VALUE, "the size of {} is {}; set it to the struct's sizeof", name, size);
  return std::min(size, sizeof(Struct));
}

/// Members that an older caller lacks keep their `defaults`. Those that a newer one adds must be zero.
template <class Struct>
Struct read_struct(const Struct* given, std::string_view name, Struct defaults = {}) {
  const size_t size = common_size(given, name);
  const std::string_view unknown(reinterpret_cast<const char*>(given) + size, given->size - size);
  if (unknown.find_first_not_of('\0') != std::string_view::npos)
    refuse(TRIVET_BAD_VALUE, "{} has a setting that Trivet {} lacks; upgrade it", name, trivet_version());
  std::memcpy(&defaults, given, size);
  return defaults;
}

/// Writes no more than the caller's struct holds, and keeps its `size`.
template <class Struct>
void write_struct(Struct values, Struct* given, std::string_view name) {
  const size_t size = common_size(given, name);
  values.size = given->size;
  std::memcpy(given, &values, size);
}

}  // namespace trivet::api
