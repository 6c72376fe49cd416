#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace trivet {

/// How long a model stays loaded after its last request.
using KeepAlive = std::chrono::milliseconds;

inline constexpr KeepAlive kKeepForever = std::chrono::years(100);

/// Reads seconds, or a duration as Ollama writes it, such as "90s", "1.5h" or "1h30m". A negative one means
/// for ever. Empty if the text is neither.
std::optional<KeepAlive> parse_keep_alive(std::string_view text);

}  // namespace trivet
