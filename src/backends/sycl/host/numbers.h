#pragma once

#include <charconv>
#include <cstdint>
#include <string_view>
#include <vector>

namespace trivet::sycl_backend {

/// The numbers that a text starts with, as in "12.55.8" or, in base 16, "0000:03:00.0".
inline std::vector<uint32_t> leading_numbers(std::string_view text, int base = 10) {
  std::vector<uint32_t> numbers;
  for (uint32_t number = 0;;) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
    if (error != std::errc{}) return numbers;
    numbers.push_back(number);
    text.remove_prefix(end - text.data());
    if (!text.starts_with('.') && !text.starts_with(':')) return numbers;
    text.remove_prefix(1);
  }
}

}  // namespace trivet::sycl_backend
