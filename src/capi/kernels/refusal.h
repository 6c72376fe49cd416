#pragma once

#include <trivet/kernels.h>

#include "base/fail.h"

namespace trivet::library {

/// An error that carries its own trivet_status.
struct Refusal : Error {
  Refusal(trivet_status cause, const std::string& message) : Error(message), status(cause) {}

  trivet_status status;
};

template <class... Args>
[[noreturn]] void refuse(trivet_status status, fmt::format_string<Args...> message, Args&&... args) {
  throw Refusal(status, fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace trivet::library
