#include <trivet/trivet.h>

#include <mutex>
#include <string>

#include "base/log_sink.h"

namespace trivet::api {
namespace {

std::mutex log_mutex;
void (*log_callback)(void* user, const char* line) = nullptr;
void* log_user = nullptr;

void to_callback(std::string_view line) {
  const std::lock_guard lock(log_mutex);
  if (log_callback != nullptr) log_callback(log_user, std::string(line).c_str());
}

/// Runs when the library loads, so that nothing ever reaches the caller's standard error.
[[gnu::constructor]] void take_over_log() { redirect_log(to_callback); }

}  // namespace
}  // namespace trivet::api

void trivet_set_log(void (*on_line)(void* user, const char* line), void* user) {
  using namespace trivet::api;
  const std::lock_guard lock(log_mutex);
  log_callback = on_line;
  log_user = user;
}
