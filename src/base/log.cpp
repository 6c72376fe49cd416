#include "base/log.h"

#include <fmt/format.h>

#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>

#include "base/log_sink.h"
#include "base/os/writable.h"

void trivet_redirect_module_log(trivet::LogSink sink) { trivet::redirect_log(sink); }

namespace trivet {
namespace {

void to_standard_error(std::string_view line) { std::fputs(fmt::format("{}\n", line).c_str(), stderr); }

std::atomic<LogSink> log_sink = to_standard_error;
std::atomic<bool> drops_unread_lines = false;

void write_if_read(LogSink sink, std::string_view line) {
  static std::mutex mutex;
  static uint64_t dropped = 0;
  const std::scoped_lock lock(mutex);
  if (!becomes_writable(stderr, std::chrono::milliseconds(dropped == 0 ? 200 : 0))) {
    ++dropped;
  } else if (dropped == 0) {
    sink(line);
  } else {
    sink(fmt::format("warning: {} lines were dropped, since nobody read the log\n{}",
                     std::exchange(dropped, 0), line));
  }
}

}  // namespace

void redirect_log(LogSink sink) { log_sink = sink; }

void drop_unread_log_lines() { drops_unread_lines = true; }

void log_info(std::string_view line) {
  const LogSink sink = log_sink;
  drops_unread_lines ? write_if_read(sink, line) : sink(line);
}

void log_warning(std::string_view line) { log_info(fmt::format("warning: {}", line)); }

std::string format_bytes(uint64_t bytes) {
  const auto in_units_of = [&](int bits) {
    return static_cast<double>(bytes) / static_cast<double>(uint64_t{1} << bits);
  };
  if (in_units_of(30) >= 1) return fmt::format("{:.2f} GiB", in_units_of(30));
  if (in_units_of(20) >= 1) return fmt::format("{:.1f} MiB", in_units_of(20));
  if (in_units_of(10) >= 1) return fmt::format("{:.1f} KiB", in_units_of(10));
  return fmt::format("{} B", bytes);
}

}  // namespace trivet
