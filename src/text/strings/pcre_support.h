// C++ glue for PCRE2, which the pre-tokenizer and JSON Schema's patterns share.
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <memory>
#include <new>
#include <string>
#include <string_view>

namespace trivet {

template <class T>
using PcreObject = std::unique_ptr<T, void (*)(T*)>;

/// Takes ownership of what a PCRE2 function returned. Null means that it ran out of memory.
template <class T>
PcreObject<T> adopt_pcre(T* object, void (*release)(T*)) {
  if (object == nullptr) throw std::bad_alloc();
  return {object, release};
}

inline PCRE2_SPTR code_units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

inline std::string pcre_message(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

}  // namespace trivet
