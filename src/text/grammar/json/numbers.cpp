#include "text/grammar/json/numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/multiprecision/cpp_int.hpp>
#include <charconv>
#include <cmath>
#include <deque>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>

#include "text/grammar/automaton_memory.h"

namespace trivet {
namespace {

/// A number times 10^kFixedDecimals, which makes every double an integer.
using Fixed =
    boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;
constexpr int kFixedDecimals = 400;
constexpr int kFixedDigits = kFixedDecimals + std::numeric_limits<double>::max_exponent10 + 1;

/// A number that has this many digits gets more only if it cannot do without them.
constexpr int kEnoughDigits = 80;
constexpr int kMaxExponentDigits = 3;
constexpr size_t kWorkForArithmetic = 30;

const Fixed& power_of_ten(int exponent) {
  static const std::vector<Fixed> kPowers = [] {
    std::vector<Fixed> powers{1};
    while (powers.size() <= kFixedDigits) powers.push_back(powers.back() * 10);
    return powers;
  }();
  return kPowers[exponent];
}

Fixed fixed_of(std::string_view decimal) {
  spend(kWorkForArithmetic);
  const size_t mark = std::min(decimal.find('e'), decimal.size());
  int exponent = mark < decimal.size() ? std::stoi(std::string(decimal.substr(mark + 1))) : 0;
  if (const size_t point = decimal.find('.'); point < mark) exponent -= static_cast<int>(mark - point - 1);
  Fixed digits = 0;
  for (const char c : decimal.substr(0, mark)) {
    if (c != '-' && c != '.') digits = digits * 10 + (c - '0');
  }
  return (decimal.starts_with('-') ? -digits : digits) * power_of_ten(kFixedDecimals + exponent);
}

Fixed fixed_of(double number) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  return std::isinf(number) ? fixed_of(std::copysign(kLargest, number)) * 2
                            : fixed_of(fmt::format("{}", number));
}

double double_of(std::string_view decimal) {
  double number = 0;
  std::from_chars(decimal.data(), decimal.data() + decimal.size(), number);
  return number;
}

/// The limit as one that includes its end. Clients read most numbers as doubles, so the end is the next
/// double.
Fixed inclusive_end(const NumberLimit& limit, bool is_integer) {
  if (limit.kind == NumberLimit::Kind::Minimum || limit.kind == NumberLimit::Kind::Maximum)
    return fixed_of(limit.number);
  const int direction = limit.kind == NumberLimit::Kind::ExclusiveMinimum ? 1 : -1;
  if (is_integer && limit.number.find('e') == std::string::npos) return fixed_of(limit.number) + direction;
  return fixed_of(
      std::nextafter(double_of(limit.number), direction * std::numeric_limits<double>::infinity()));
}

Fixed next_multiple(const Fixed& positive, const Fixed& step) { return (positive + step - 1) / step * step; }

/// The absolute values of the allowed numbers of one sign. Both ends are allowed.
struct Magnitudes {
  Fixed least;
  Fixed most;
  /// Empty if there is no such number.
  std::string least_digits;
  std::string most_digits;

  Magnitudes(const Fixed& from, const Fixed& to, const Fixed& step)
      : least(next_multiple(std::max(from, fixed_of(std::numeric_limits<double>::min())), step)),
        most(to / step * step) {
    if (least > most) return;
    least_digits = least.str();
    most_digits = most.str();
  }
  bool empty() const { return most_digits.empty(); }
};

/// A prefix of a number's text.
struct NumberStart {
  enum class Part : uint8_t { Sign, Whole, Point, Decimals, ExponentMark, Exponent };

  Part part = Part::Sign;
  bool is_negative = false;
  /// The digits from the first that is not 0.
  std::string digits;
  int decimals = 0;
  /// Once the mantissa is over: the exponents that make it an allowed number, and the exponent's text.
  Count exponents;
  bool is_exponent_negative = false;
  std::string exponent;

  int size() const { return static_cast<int>(digits.size()); }
  /// The place in a Fixed of the last digit, if no more come.
  int last_place() const { return kFixedDecimals - decimals; }
  Fixed value() const { return digits.empty() ? Fixed(0) : Fixed(digits); }
};

/// A state stands for all prefixes with the same possible continuations, and keeps the first of them. A
/// prefix is allowed if it leads to an allowed number, in plain or in scientific notation.
class NumberReader final : public NumberAutomaton {
 public:
  NumberReader(const Fixed& least, const Fixed& most, Fixed step, bool is_integer)
      : step_(std::move(step)),
        step_digits_(step_),
        is_integer_(is_integer),
        has_zero_(least <= 0 && most >= 0),
        sides_{Magnitudes(least, most, step_), Magnitudes(-most, -least, step_)} {
    while (step_digits_ % power_of_ten(16) == 0) step_digits_ /= power_of_ten(16);
    while (step_digits_ % 10 == 0) step_digits_ /= 10;
    states_.emplace_back();
  }

  bool empty() const { return !has_zero_ && sides_[0].empty() && sides_[1].empty(); }

  std::optional<State> next(const State& state, uint8_t byte) override {
    const size_t symbol = kSymbols.find(static_cast<char>(byte));
    if (symbol == std::string_view::npos) return std::nullopt;
    std::optional<int>& move = states_[state[0]].moves[symbol];
    if (!move) move = state_of(after(states_[state[0]], kSymbols[symbol]));
    return *move != kNoNumber ? std::optional(State{*move}) : std::nullopt;
  }

  bool is_complete(const State& state) override { return states_[state[0]].is_complete; }

  std::optional<std::vector<int64_t>> few_integers(int most) const override {
    if (!is_integer_) return std::nullopt;
    std::vector<int64_t> found(has_zero_ ? 1 : 0);
    for (const int sign : {1, -1}) {
      const Magnitudes& side = sides_[sign < 0];
      if (side.most - side.least > step_ * most || side.most > fixed_of(1e18)) return std::nullopt;
      for (Fixed value = side.least; value <= side.most; value += step_) {
        spend(kWorkForArithmetic);
        found.push_back(sign * (value / power_of_ten(kFixedDecimals)).convert_to<int64_t>());
      }
    }
    return std::ssize(found) <= most ? std::optional(found) : std::nullopt;
  }

 private:
  using Part = NumberStart::Part;
  static constexpr std::string_view kSymbols = "0123456789-+.eE";
  static constexpr int kNoNumber = -1;

  struct Entry {
    NumberStart start;
    bool is_complete = false;
    std::array<std::optional<int>, kSymbols.size()> moves;
  };

  /// The prefix after one more character, or none if JSON's syntax forbids it.
  std::optional<NumberStart> after(const Entry& entry, char c) const {
    NumberStart start = entry.start;
    const bool may_end_mantissa = !is_integer_ && (start.part == Part::Whole || start.part == Part::Decimals);
    if (c >= '0' && c <= '9') return after_digit(entry, c);
    if (c == '-' && start.part == Part::Sign && !start.is_negative) {
      start.is_negative = true;
    } else if ((c == '-' || c == '+') && start.part == Part::ExponentMark) {
      start.part = Part::Exponent;
      start.is_exponent_negative = c == '-';
    } else if (c == '.' && may_end_mantissa && start.part == Part::Whole) {
      start.part = Part::Point;
    } else if ((c == 'e' || c == 'E') && may_end_mantissa) {
      return NumberStart{.part = Part::ExponentMark, .exponents = exponents_for(start)};
    } else {
      return std::nullopt;
    }
    return start;
  }

  std::optional<NumberStart> after_digit(const Entry& entry, char digit) const {
    NumberStart start = entry.start;
    if (start.part >= Part::ExponentMark) {
      start.part = Part::Exponent;
      start.exponent += digit;
      return start.exponent.size() <= kMaxExponentDigits ? std::optional(start) : std::nullopt;
    }
    if (start.part == Part::Whole && start.digits.empty()) return std::nullopt;  // After a leading 0.
    if (std::max(start.size(), start.decimals) >= kEnoughDigits && start.part != Part::Point &&
        (entry.is_complete || (!is_integer_ && !exponents_for(start).is_empty()))) {
      return std::nullopt;
    }
    start.part = start.part <= Part::Whole ? Part::Whole : Part::Decimals;
    if (start.part == Part::Decimals) ++start.decimals;
    if (digit != '0' || !start.digits.empty()) start.digits += digit;
    return start;
  }

  /// Everything that a prefix's continuations depend on: its layout, how its digits compare with those of
  /// both bounds, and its remainder by the step.
  std::string key_of(const NumberStart& start) const {
    const Magnitudes& side = sides_[start.is_negative];
    const auto order = [&](const std::string& end) {
      return std::clamp(start.digits.compare(0, std::string::npos, end, 0, start.digits.size()), -1, 1);
    };
    const size_t before_zeros = step_ == 1 ? 0 : start.digits.find_last_not_of('0') + 1;
    const bool has_remainder = step_digits_ != 1 && before_zeros > 0;
    return fmt::format(
        "{} {} {} {} {} {} {} {} {} {} {} {}", static_cast<int>(start.part), start.is_negative, start.size(),
        start.decimals, order(side.least_digits), order(side.most_digits), before_zeros,
        has_remainder ? (Fixed(start.digits.substr(0, before_zeros)) % step_digits_).str() : "",
        start.exponents.least, start.exponents.most, start.is_exponent_negative, start.exponent);
  }

  int state_of(const std::optional<NumberStart>& start) {
    if (!start) return kNoNumber;
    spend(kWorkForArithmetic / 2);
    const std::string key = key_of(*start);
    if (const auto known = numbers_.find(key); known != numbers_.end()) return known->second;
    automaton_bytes += sizeof(Entry) + 2 * key.size();
    spend(2 * kWorkForArithmetic);
    if (!can_go_on(*start)) return numbers_[key] = kNoNumber;
    states_.push_back({*start, is_allowed(*start)});
    return numbers_[key] = static_cast<int>(states_.size()) - 1;
  }

  bool is_allowed(const NumberStart& start) const {
    if (start.part == Part::Exponent && !start.exponent.empty())
      return start.exponents.allows((start.is_exponent_negative ? -1 : 1) * std::stoi(start.exponent));
    if (start.part != Part::Whole && start.part != Part::Decimals) return false;
    if (start.digits.empty()) return has_zero_;
    const Fixed value = start.value() * power_of_ten(start.last_place());
    const Magnitudes& side = sides_[start.is_negative];
    return value >= side.least && value <= side.most && value % step_ == 0;
  }

  bool can_go_on(const NumberStart& start) const {
    if (start.part >= Part::ExponentMark) return can_finish_exponent(start);
    const Magnitudes& side = sides_[start.is_negative];
    if (start.part == Part::Sign) return !side.empty();
    if (start.digits.empty())
      return has_zero_ || (!is_integer_ && !side.empty() && side.least < power_of_ten(start.last_place()));
    if (side.empty()) return false;

    // Whether an allowed number starts with these digits, of which the last has this place.
    const auto fits_at = [&](int place) {
      if (place < 0) return false;
      const Fixed first = start.value() * power_of_ten(place);
      const Fixed found = next_multiple(std::max(first, side.least), step_);
      return found <= side.most && found < first + power_of_ten(place);
    };
    // Ten times a multiple of the step is one too. So if any place fits, one of the two highest does.
    const int highest = static_cast<int>(side.most_digits.size()) - start.size();
    const bool is_scientific = !is_integer_ && start.size() - start.decimals == 1;
    if (!is_scientific && start.part != Part::Whole) return fits_at(start.last_place());
    const int lowest = is_scientific ? 0 : start.last_place();
    return (highest >= lowest && fits_at(highest)) || (highest > lowest && fits_at(highest - 1));
  }

  Count exponents_for(const NumberStart& mantissa) const {
    constexpr Count kNone{1, 0};
    constexpr Count kForZero{-99, 99};
    if (mantissa.digits.empty()) return has_zero_ ? kForZero : kNone;
    spend(4 * kWorkForArithmetic);
    const Magnitudes& side = sides_[mantissa.is_negative];
    const Fixed digits = mantissa.value();
    int highest = static_cast<int>(side.most_digits.size()) - mantissa.size();
    if (highest >= 0 && digits * power_of_ten(highest) > side.most) --highest;
    int lowest = 0;
    for (int end = highest + 1; lowest < end;) {  // A binary search for the lowest place that gives enough.
      const int place = (lowest + end) / 2;
      const Fixed value = digits * power_of_ten(place);
      if (value >= side.least && value % step_ == 0) {
        end = place;
      } else {
        lowest = place + 1;
      }
    }
    return {lowest - mantissa.last_place(), highest - mantissa.last_place()};
  }

  static bool can_finish_exponent(const NumberStart& start) {
    const Count all = start.exponents;
    if (start.part == Part::ExponentMark) return !all.is_empty();
    const Count wanted = start.is_exponent_negative ? Count{-all.most, -all.least} : all;
    const int so_far = start.exponent.empty() ? 0 : std::stoi(start.exponent);
    int scale = 1;
    for (size_t digits = start.exponent.size(); digits <= kMaxExponentDigits; ++digits, scale *= 10) {
      if (so_far * scale <= wanted.most && (so_far + 1) * scale > wanted.least) return true;
    }
    return false;
  }

  Fixed step_;
  /// The step without the zeros at its end.
  Fixed step_digits_;
  bool is_integer_;
  bool has_zero_;
  /// Positive and negative.
  std::array<Magnitudes, 2> sides_;
  std::deque<Entry> states_;
  std::map<std::string, int> numbers_;
};

}  // namespace

const char* NumberLimit::keyword() const {
  return std::array{"minimum", "exclusiveMaximum", "maximum", "exclusiveMinimum",
                    "multipleOf"}[static_cast<int>(kind)];
}

NumberLimit NumberLimit::opposite() const {
  constexpr std::array kOpposites{Kind::ExclusiveMaximum, Kind::Minimum, Kind::ExclusiveMinimum,
                                  Kind::Maximum};
  return {kOpposites[static_cast<int>(kind)], number};
}

bool NumberLimit::is_met_by(const Json& value) const {
  spend(2);
  // Rounding preserves order, so if the doubles differ, comparing them is enough.
  if (const double end = double_of(number); kind != Kind::MultipleOf && value.get<double>() != end)
    return (value.get<double>() > end) == (kind == Kind::Minimum || kind == Kind::ExclusiveMinimum);
  const Fixed limit = fixed_of(number);
  const Fixed exact = fixed_of(decimal_text(value));
  if (kind == Kind::Minimum) return exact >= limit;
  if (kind == Kind::Maximum) return exact <= limit;
  if (kind == Kind::ExclusiveMinimum) return exact > limit;
  if (kind == Kind::ExclusiveMaximum) return exact < limit;
  const Fixed remainder = abs(exact) % limit;
  // A double may have lost digits of its text. It passes if some multiple rounds to it.
  if (remainder == 0 || !value.is_number_float()) return remainder == 0;
  const double size = std::abs(value.get<double>());
  const std::string nearest =
      ((abs(exact) + limit / 2) / limit * limit).str() + fmt::format("e-{}", kFixedDecimals);
  spend(10 * kWorkForArithmetic);
  return double_of(nearest) == size;
}

std::string decimal_text(const Json& number) {
  return number.is_number_float() ? fmt::format("{}", number.get<double>()) : number.dump();
}

std::shared_ptr<NumberAutomaton> NumberAutomaton::of(std::span<const NumberLimit> limits, bool is_integer) {
  spend(40 * kWorkForArithmetic * (1 + limits.size()));
  Fixed most = fixed_of(std::numeric_limits<double>::max());
  Fixed least = -most;
  Fixed step = is_integer ? power_of_ten(kFixedDecimals) : 1;
  for (const NumberLimit& limit : limits) {
    if (limit.kind == NumberLimit::Kind::MultipleOf) {
      step = std::min(lcm(step, fixed_of(limit.number)), power_of_ten(kFixedDigits));
    } else if (limit.kind == NumberLimit::Kind::Minimum ||
               limit.kind == NumberLimit::Kind::ExclusiveMinimum) {
      least = std::max(least, inclusive_end(limit, is_integer));
    } else {
      most = std::min(most, inclusive_end(limit, is_integer));
    }
  }
  auto reader = std::make_shared<NumberReader>(least, most, std::move(step), is_integer);
  return reader->empty() ? nullptr : std::move(reader);
}

}  // namespace trivet
