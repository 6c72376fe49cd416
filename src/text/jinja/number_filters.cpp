#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "text/jinja/arithmetic.h"
#include "text/jinja/conversion.h"
#include "text/jinja/filters.h"

namespace trivet::jinja {
namespace {

/// Not given if the value is no number and spells none.
Value as_real(const Value& value) {
  if (value.is_undefined()) value.reject("a number");
  if (value.is_text()) return parse_real(value.bytes());
  return value.is_number() ? value.number() : Value();
}

Value to_float(const Value& subject, const Arguments& arguments) {
  const Value fallback = arguments.only("default");
  return as_real(subject).given_or(fallback.is_given() ? fallback : 0.0);
}

Value to_int(const Value& subject, const Arguments& arguments) {
  const auto [fallback, base] = arguments.bind("default", "base");
  if (subject.is_integer()) return subject.integer();
  if (subject.is_text()) {
    Value integer = parse_integer(subject.bytes(), base.given_or(int64_t{10}).integer());
    if (integer.is_given()) return integer;
  }
  const Value real = as_real(subject);
  if (real.is_given() && !std::isnan(real.number())) return truncate(real.number());
  return fallback.is_given() ? fallback : int64_t{0};
}

Value absolute(const Value& subject) {
  return calculate("*", subject, int64_t{subject.number() < 0 ? -1 : 1});
}

/// Python rounds the exact value, and a tie to the even digit. So does printing.
double nearest(double real, int64_t digits) {
  constexpr int64_t kDigitsOfSmallestDouble = 1074;
  if (digits >= 0)
    return parse_real(fmt::format("{:.{}f}", real, std::min(digits, kDigitsOfSmallestDouble))).number();
  const double unit = std::pow(10.0, -static_cast<double>(digits));
  return std::nearbyint(real / unit) * unit;
}

Value rounded(const Value& subject, const Arguments& arguments) {
  const auto [precision, method] = arguments.bind("precision", "method");
  const int64_t digits = precision.given_or(int64_t{0}).integer();
  const std::string direction = method.given_or(Value("common")).bytes();
  if (direction == "common") {
    if (subject.is_integer())
      return digits >= 0 ? subject.integer() : truncate(nearest(subject.number(), digits));
    return nearest(subject.number(), digits);
  }
  if (direction != "ceil" && direction != "floor") fail("cannot round by '{}'", direction);
  const double scale = std::pow(10.0, static_cast<double>(digits));
  const double scaled = subject.number() * scale;
  return (direction == "ceil" ? std::ceil(scaled) : std::floor(scaled)) / scale;
}

constexpr auto kNumberFilters = std::to_array<NamedBuiltin>(
    {{"abs", plain<absolute>}, {"float", to_float}, {"int", to_int}, {"round", rounded}});

}  // namespace

std::span<const NamedBuiltin> number_filters() { return kNumberFilters; }

}  // namespace trivet::jinja
