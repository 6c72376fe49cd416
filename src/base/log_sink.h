#pragma once

#include <string_view>

namespace trivet {

/// Takes one line of the log, without a line break. Any thread may call it.
using LogSink = void (*)(std::string_view line);

/// Sends the log to `sink` instead of standard error.
void redirect_log(LogSink sink);

/// From now on, lines are dropped and counted while nobody reads standard error. A server would otherwise
/// stop once its parent's pipe is full. Only for a sink that writes to standard error.
void drop_unread_log_lines();

}  // namespace trivet

/// Each module links its own copy of the log. `load_symbol` calls this to send it to the program's log.
extern "C" __attribute__((visibility("default"))) void trivet_redirect_module_log(trivet::LogSink sink);
