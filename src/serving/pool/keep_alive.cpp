#include "serving/pool/keep_alive.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace trivet {

std::optional<KeepAlive> parse_keep_alive(std::string_view text) {
  using Unit = std::pair<std::string_view, double>;
  constexpr std::array kSecondsIn{Unit{"h", 3600},  Unit{"m", 60},    Unit{"s", 1},
                                  Unit{"ms", 1e-3}, Unit{"us", 1e-6}, Unit{"ns", 1e-9}};
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  std::optional<double> seconds;
  do {
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || !(number >= 0)) return std::nullopt;
    text.remove_prefix(end - text.data());
    const std::string_view name = text.substr(0, text.find_first_of("0123456789."));
    // Only a number that stands alone may go without a unit.
    const auto* unit = std::ranges::find(kSecondsIn, text.empty() && !seconds ? "s" : name, &Unit::first);
    if (unit == kSecondsIn.end()) return std::nullopt;
    seconds = seconds.value_or(0) + number * unit->second;
    text.remove_prefix(name.size());
  } while (!text.empty());

  const std::chrono::duration<double> duration(*seconds);
  if ((is_negative && *seconds > 0) || duration >= kKeepForever) return kKeepForever;
  return std::chrono::ceil<KeepAlive>(duration);
}

}  // namespace trivet
