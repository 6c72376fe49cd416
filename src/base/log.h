#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace trivet {

/// Writes one line to standard error.
void log_info(std::string_view line);
void log_warning(std::string_view line);

/// "512 B", "3.4 MiB", "4.68 GiB".
std::string format_bytes(uint64_t bytes);

/// A progress callback for long work. It may be empty, and it may throw to cancel the work.
using Progress = std::function<void(std::string_view what, uint64_t bytes_done, uint64_t bytes_total)>;

}  // namespace trivet
