#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <string>

namespace trivet {

/// "8G", "7.5GiB" or "512M". Makers count a card's memory in powers of 1024, so "8GB" does too.
inline uint64_t parse_size(const std::string& flag, const std::string& text) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const std::string unit = CLI::detail::to_lower({std::from_chars(text.data(), end, number).ptr, end});
  for (int bits = 10; const std::string letter : {"k", "m", "g", "t"}) {
    const double bytes = std::ldexp(number, bits);
    const bool matches = unit == letter || unit == letter + "b" || unit == letter + "ib";
    if (matches && bytes >= 1024 && bytes < 0x1p60) return static_cast<uint64_t>(bytes);
    bits += 10;
  }
  throw CLI::ValidationError(flag, fmt::format("'{}' is not a size such as 8G or 512M", text));
}

}  // namespace trivet
