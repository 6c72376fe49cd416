#include "text/grammar/json/string_automaton.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <utility>

namespace trivet {
namespace {

using regex::kFirstLowSurrogate;
using regex::kFirstSurrogate;
using regex::kLastCodePoint;
using regex::kLastSurrogate;
using regex::Range;

/// How many bytes of a character's escape have been read: \uD83D\uDE00 has 12.
constexpr int kAfterBackslash = 1;
constexpr int kAfterFirstUnit = 6;
constexpr int kAfterSecondU = 8;
constexpr int kAfterSecondUnit = 12;

Range common_range(Range first, Range second) {
  return {std::max(first.first, second.first), std::min(first.last, second.last)};
}

/// The codes that start with `bits`, and have `missing` more.
Range codes_starting_with(uint32_t bits, int missing) {
  return {bits << missing, ((bits + 1) << missing) - 1};
}

/// A character may arrive in several tokens. A partial character is allowed only if some completion of it
/// matches the pattern.
class StringAutomaton final : public Automaton {
 public:
  StringAutomaton(std::shared_ptr<regex::Dfa> dfa, Count length, Quoting quoting)
      : dfa_(std::move(dfa)), length_(length), quoting_(quoting) {}

  std::optional<State> next(const State& state, uint8_t byte) override {
    const auto place = std::bit_cast<Place>(state);
    const std::optional<Place> after = place.step == 0  ? start_character(place, byte)
                                       : place.step > 0 ? continue_escape(place, static_cast<char>(byte))
                                                        : continue_utf8(place, byte);
    return after ? std::optional(std::bit_cast<State>(*after)) : std::nullopt;
  }

  bool is_complete(const State& state) override {
    const auto place = std::bit_cast<Place>(state);
    return place.step == 0 && place.count >= length_.least && dfa_->accepts(place.matched);
  }

 private:
  /// Replaces the bits of a partial UTF-8 character whose remaining bytes cannot change the outcome, and
  /// which is already counted. This keeps the many partial characters of a vocabulary to few states.
  static constexpr uint32_t kDecided = UINT32_MAX;

  struct Place {
    regex::Dfa::State matched;
    int32_t count;
    /// Within a character: the bytes of its escape so far, or minus the bytes that its UTF-8 lacks.
    int32_t step;
    uint32_t bits;
  };

  std::optional<Place> after_class(Place place, int character_class) {
    if (character_class == regex::Alphabet::kNoClass || place.count == length_.most) return std::nullopt;
    const Place after{dfa_->next(place.matched, character_class), length_.after(place.count), 0, 0};
    const Count rest{std::max(length_.least - after.count, 0), length_.most - after.count};
    return dfa_->can_finish(after.matched, rest) ? std::optional(after) : std::nullopt;
  }

  std::optional<Place> after_character(Place place, char32_t code) {
    return after_class(place, dfa_->alphabet().class_of(code));
  }

  bool takes_any_of(Place place, Range range) {
    return std::ranges::any_of(dfa_->alphabet().classes_in(range), [&](int character_class) {
      spend(1);
      return after_class(place, character_class).has_value();
    });
  }

  std::optional<Place> start_character(Place place, uint8_t byte) {
    if (quoting_ == Quoting::Escaped && (byte < ' ' || byte == '"')) return std::nullopt;
    if (quoting_ == Quoting::Escaped && byte == '\\') {
      place.step = kAfterBackslash;
      return takes_any_of(place, {0, kLastCodePoint}) ? std::optional(place) : std::nullopt;
    }
    if (byte < 0x80) return after_character(place, byte);
    const int size = std::countl_one(byte);
    if (size < 2 || size > 4) return std::nullopt;
    place.step = 1 - size;
    place.bits = byte & (0x7FU >> size);
    return within_utf8(place, size);
  }

  std::optional<Place> continue_utf8(Place place, uint8_t byte) {
    if ((byte & 0xC0) != 0x80) return std::nullopt;
    const int size = place.step == -3 ? 4 : place.step == -2 && place.bits == 0 ? 3 : 2;
    ++place.step;
    if (place.bits == kDecided)
      return Place{place.matched, place.count, place.step, place.step < 0 ? kDecided : 0};
    place.bits = place.bits << 6 | (byte & 0x3FU);
    return place.step == 0 ? after_character(place, place.bits) : within_utf8(place, size);
  }

  /// `size` is the character's in bytes, or less where the bits so far rule out an overlong form.
  std::optional<Place> within_utf8(Place place, int size) {
    constexpr std::array<char32_t, 3> kFirstOfSize{0x80, 0x800, 0x10000};
    const Range all = codes_starting_with(place.bits, -6 * place.step);
    const Range valid = common_range(all, {kFirstOfSize[size - 2], kLastCodePoint});
    const std::span<const int> classes = dfa_->alphabet().classes_in(valid);
    if (valid != all || classes.size() > 1)
      return takes_any_of(place, valid) ? std::optional(place) : std::nullopt;
    const std::optional<Place> after = after_class(place, classes.front());
    return after ? std::optional(Place{after->matched, after->count, place.step, kDecided}) : std::nullopt;
  }

  std::optional<Place> continue_escape(Place place, char c) {
    const int step = place.step++;
    if (step == kAfterBackslash && c != 'u') {
      const size_t index = std::string_view("\"\\/bfnrt").find(c);
      return index != std::string_view::npos ? after_character(place, "\"\\/\b\f\n\r\t"[index])
                                             : std::nullopt;
    }
    if (step == kAfterBackslash) return place;
    if (step >= kAfterFirstUnit && step < kAfterSecondU)
      return c == "\\u"[step - kAfterFirstUnit] ? std::optional(place) : std::nullopt;
    uint32_t digit = 0;
    if (std::from_chars(&c, &c + 1, digit, 16).ec != std::errc()) return std::nullopt;
    place.bits = place.bits << 4 | digit;
    return place.step <= kAfterFirstUnit ? within_first_unit(place) : within_second_unit(place);
  }

  std::optional<Place> within_first_unit(Place place) {
    const Range units = codes_starting_with(place.bits, 4 * (kAfterFirstUnit - place.step));
    const Range highs = common_range(units, {kFirstSurrogate, kFirstLowSurrogate - 1});
    const bool has_highs = highs.first <= highs.last;
    if (place.step == kAfterFirstUnit && !has_highs) return after_character(place, place.bits);
    const bool can_go_on =
        takes_any_of(place, units) ||
        (has_highs && takes_any_of(place, {regex::join_surrogates(highs.first, kFirstLowSurrogate),
                                           regex::join_surrogates(highs.last, kLastSurrogate)}));
    return can_go_on ? std::optional(place) : std::nullopt;
  }

  std::optional<Place> within_second_unit(Place place) {
    const int read = 4 * (place.step - kAfterSecondU);
    const char32_t high = place.bits >> read;
    const Range lows = common_range(codes_starting_with(place.bits - (high << read), 16 - read),
                                    {kFirstLowSurrogate, kLastSurrogate});
    if (lows.first > lows.last) return std::nullopt;
    const Range codes{regex::join_surrogates(high, lows.first), regex::join_surrogates(high, lows.last)};
    if (place.step == kAfterSecondUnit) return after_character(place, codes.first);
    return takes_any_of(place, codes) ? std::optional(place) : std::nullopt;
  }

  std::shared_ptr<regex::Dfa> dfa_;
  Count length_;
  Quoting quoting_;
};

}  // namespace

std::shared_ptr<Automaton> string_automaton(std::shared_ptr<regex::Dfa> dfa, Count length, Quoting quoting) {
  return std::make_shared<StringAutomaton>(std::move(dfa), length, quoting);
}

}  // namespace trivet
