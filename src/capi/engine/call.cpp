#include "capi/engine/call.h"

#include <atomic>
#include <new>
#include <string>

#include "engine/engine.h"

namespace trivet::api {
namespace {

constexpr const char* kOutOfMemory = "out of host memory";

thread_local std::string error_text;
thread_local const char* last_error = "";

void keep_error(const char* function, const char* reason) noexcept {
  try {
    error_text = fmt::format("{}: {}", function, reason);
    last_error = error_text.c_str();
  } catch (const std::bad_alloc&) {
    last_error = kOutOfMemory;
  }
}

}  // namespace

trivet_status report_failure(const char* function) noexcept {
  const auto report = [function](trivet_status status, const char* reason) {
    keep_error(function, reason);
    return status;
  };
  try {
    throw;
  } catch (const Refusal& refusal) {
    return report(refusal.status, refusal.what());
  } catch (const ContextFull& error) {
    return report(TRIVET_CONTEXT_FULL, error.what());
  } catch (const std::bad_alloc&) {
    return report(TRIVET_FAILED, kOutOfMemory);
  } catch (const std::exception& error) {
    return report(TRIVET_FAILED, error.what());
  } catch (...) {
    return report(TRIVET_FAILED, "a callback or a device's runtime threw an exception of an unknown type");
  }
}

bool is_requested(trivet_cancellation* cancellation) {
  return cancellation != nullptr && std::atomic_ref(cancellation->requested).load() != 0;
}

}  // namespace trivet::api

const char* trivet_version() { return TRIVET_VERSION; }

const char* trivet_engine_last_error() { return trivet::api::last_error; }

void trivet_cancel(trivet_cancellation* cancellation) {
  static_assert(std::atomic_ref<int32_t>::is_always_lock_free, "a signal handler cannot take a lock");
  if (cancellation != nullptr) std::atomic_ref(cancellation->requested).store(1);
}
