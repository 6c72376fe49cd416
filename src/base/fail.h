#pragma once

#include <fmt/format.h>

#include <utility>

#include "base/error.h"

namespace trivet {

/// Throws an Error with a formatted message.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace trivet
