// The error handling that wraps every function of the engine's C API.
#pragma once

#include <trivet/trivet.h>

#include "capi/kernels/refusal.h"

namespace trivet::api {

using library::Refusal;
using library::refuse;

/// Turns the exception being handled into a status, and keeps its message for `trivet_engine_last_error`.
trivet_status report_failure(const char* function) noexcept;

template <class Body>
trivet_status call(const char* function, const Body& body) noexcept {
  try {
    body();
    return TRIVET_OK;
  } catch (...) {
    return report_failure(function);
  }
}

/// Gives an Error from `body` this status, for a step that can fail only for one kind of reason.
template <class Body>
auto failing_as(trivet_status status, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Refusal(status, error.what());
  }
}

bool is_requested(trivet_cancellation* cancellation);

}  // namespace trivet::api
