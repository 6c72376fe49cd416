#pragma once

#include <trivet/kernels.h>

#include "base/fail.h"

namespace trivet::library {

/// An error that the caller gets with another status than TRIVET_FAILED.
struct Refusal : Error {
  Refusal(trivet_status cause, const std::string& message) : Error(message), status(cause) {}

  trivet_status status;
};

template <class... Args>
[[noreturn]] void refuse(trivet_status status, fmt::format_string<Args...> message, Args&&... args) {
  throw Refusal(status, fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace trivet::library
