#include "text/jinja/conversion.h"

#include <charconv>
#include <cmath>
#include <string>

#include "base/fail.h"
#include "text/jinja/strings.h"

namespace trivet::jinja {
namespace {

template <class Number, class... Base>
Value parse(std::string_view text, Base... base) {
  std::string digits = strip(MarkedText(text), Side::Both).bytes();
  std::erase(digits, '_');
  if (digits.starts_with('+')) digits.erase(0, 1);
  Number number{};
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, number, base...);
  if (stop == end && error == std::errc::result_out_of_range) fail("{} does not fit in 64 bits", digits);
  return stop == end && error == std::errc() ? Value(number) : Value();
}

}  // namespace

Value parse_integer(std::string_view text, int64_t base) {
  if (base < 2 || base > 36) fail("the base {} is not from 2 to 36", base);
  const bool has_prefix = (base == 16 && text.starts_with("0x")) || (base == 8 && text.starts_with("0o")) ||
                          (base == 2 && text.starts_with("0b"));
  return parse<int64_t>(text.substr(has_prefix ? 2 : 0), static_cast<int>(base));
}

Value parse_real(std::string_view text) { return parse<double>(text); }

int64_t truncate(double real) {
  if (std::isnan(real) || std::abs(real) >= 0x1p63) fail("{} does not fit in 64 bits", real);
  return static_cast<int64_t>(real);
}

}  // namespace trivet::jinja
