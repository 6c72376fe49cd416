#include "server/protocols/ollama/wire.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "text/json/client_json.h"

namespace trivet {

void open_line_stream(Responder& responder) {
  // The ping is a space, which becomes part of the next line. Clients fail on an empty line.
  responder.open_stream(
      {200, "application/x-ndjson", "", {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}}}, " ");
}

void send_line(Responder& responder, const Json& object) {
  // JSON allows these in a string, but Python's clients take them for the end of a line.
  using Escape = std::pair<std::string_view, std::string_view>;
  constexpr std::array kLineBreaks{Escape{"\xC2\x85", "\\u0085"}, Escape{"\u2028", "\\u2028"},
                                   Escape{"\u2029", "\\u2029"}};
  const std::string text = verbatim_json_text(object);
  std::string line;
  for (std::string_view rest = text; !rest.empty();) {
    const auto* found =
        std::ranges::find_if(kLineBreaks, [&](const Escape& one) { return rest.starts_with(one.first); });
    const auto [taken, written] =
        found != kLineBreaks.end() ? *found : Escape{rest.substr(0, 1), rest.substr(0, 1)};
    line += written;
    rest.remove_prefix(taken.size());
  }
  responder.write(line + "\n");
}

std::string rfc3339_time(std::chrono::system_clock::time_point time) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

}  // namespace trivet
