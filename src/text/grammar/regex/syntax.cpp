#include "text/grammar/regex/syntax.h"

#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

#include "base/ascii.h"
#include "base/work_budget.h"
#include "text/grammar/regex/pcre.h"
#include "text/strings/utf8.h"

namespace trivet::regex {
namespace {

constexpr int kMaxGroupDepth = 32;
constexpr size_t kWorkForAtom = 16;

struct UnknownSyntax {};

/// What a class matches as ECMAScript reads it, and as Python and Rust do.
struct CharacterClass {
  CodePoints ascii_reading;
  CodePoints unicode_reading;

  static CharacterClass of(const CodePoints& characters) { return {characters, characters}; }
  CharacterClass operator~() const { return {~ascii_reading, ~unicode_reading}; }
  CharacterClass operator|(const CharacterClass& other) const {
    return {ascii_reading | other.ascii_reading, unicode_reading | other.unicode_reading};
  }
  Expression expression() const {
    return {
        Expression::Kind::Character, {}, ascii_reading & unicode_reading, ascii_reading | unicode_reading};
  }
};

CodePoints in_either_case(const std::vector<Range>& ranges) {
  constexpr char32_t kLastCased = 0x1E943;
  std::vector<Range> all = ranges;
  for (const Range range : ranges) {
    for (char32_t code = range.first; code <= std::min(range.last, kLastCased); ++code) {
      spend(1);
      const auto signed_code = static_cast<int32_t>(code);
      for (const char32_t other : {utf8proc_tolower(signed_code), utf8proc_toupper(signed_code)}) {
        if (other != code) all.push_back({other, other});
      }
    }
  }
  return CodePoints(std::move(all));
}

class ExpressionReader {
 public:
  explicit ExpressionReader(std::string_view pattern) : rest_(pattern) {}

  Expression read() {
    Expression whole = alternatives(0);
    if (!rest_.empty()) throw UnknownSyntax{};
    return whole;
  }

 private:
  using Kind = Expression::Kind;

  struct Flags {
    bool ignores_case = false;
    bool dot_takes_all = false;
  };

  bool skip(std::string_view text) {
    const bool is_there = rest_.starts_with(text);
    if (is_there) rest_.remove_prefix(text.size());
    return is_there;
  }

  char32_t take() {
    if (rest_.empty()) throw UnknownSyntax{};
    const Utf8Character character = first_character(rest_);
    rest_.remove_prefix(character.size);
    return character.code;
  }

  std::string_view take_until(char end) {
    const std::string_view text = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(text.size());
    if (!skip({&end, 1})) throw UnknownSyntax{};
    return text;
  }

  Expression alternatives(int depth) {
    if (depth > kMaxGroupDepth) throw UnknownSyntax{};
    Expression choice{Kind::Choice};
    do {
      spend(kWorkForAtom);
      Expression& sequence = choice.parts.emplace_back();
      while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')')
        sequence.parts.push_back(repeated(atom(depth)));
    } while (skip("|"));
    return choice;
  }

  std::optional<int> number() {
    int value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error == std::errc::result_out_of_range) throw UnknownSyntax{};
    if (error != std::errc() || rest_[0] == '-') return std::nullopt;
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  /// A brace that starts no count stands for itself.
  std::optional<Count> quantifier() {
    if (skip("*")) return Count{};
    if (skip("+")) return Count{.least = 1};
    if (skip("?")) return Count{.most = 1};
    const std::string_view before = rest_;
    if (!skip("{")) return std::nullopt;
    const std::optional<int> least = number();
    const std::optional<int> most = skip(",") ? number() : least;
    if ((least || most) && skip("}")) return Count{least.value_or(0), most.value_or(Count::kUnlimited)};
    rest_ = before;
    return std::nullopt;
  }

  Expression repeated(Expression part) {
    const std::optional<Count> count = quantifier();
    if (!count) return part;
    if (count->is_empty()) throw UnknownSyntax{};
    Expression repeat = Expression::around(Kind::Repeat, std::move(part));
    repeat.count = *count;
    const bool is_possessive = !skip("?") && skip("+");
    return is_possessive ? Expression::around(Kind::Opaque, std::move(repeat)) : std::move(repeat);
  }

  Expression atom(int depth) {
    spend(kWorkForAtom);
    if (quantifier()) throw UnknownSyntax{};
    if (skip("(")) return group(depth + 1);
    if (skip("[")) return bracketed().expression();
    if (skip("^") || skip("\\A")) return {Kind::Start};
    if (skip("$") || skip("\\Z") || skip("\\z")) return {Kind::End};
    if (skip("\\b")) return {Kind::WordBoundary};
    if (skip("\\B")) return {Kind::NoWordBoundary};
    if (skip(".")) {
      const CharacterClass line_ends{CodePoints({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}),
                                     CodePoints({Range{'\n', '\n'}})};
      return (~(flags_.dot_takes_all ? CharacterClass() : line_ends)).expression();
    }
    if (skip_back_reference()) return Expression::around(Kind::Opaque, Expression::any_text());
    if (const std::optional<CharacterClass> named = named_class()) return named->expression();
    const char32_t code = character();
    return class_of({{code, code}}).expression();
  }

  bool skip_back_reference() {
    if (skip("\\k<")) return !take_until('>').empty();
    const bool is_numbered = rest_.size() > 1 && rest_[0] == '\\' && rest_[1] >= '1' && rest_[1] <= '9';
    return is_numbered && skip("\\") && number();
  }

  /// Parses a group, from after its opening parenthesis.
  Expression group(int depth) {
    const Flags outer_flags = flags_;
    const auto inside = [&] {
      Expression found = alternatives(depth);
      if (!skip(")")) throw UnknownSyntax{};
      flags_ = outer_flags;
      return found;
    };
    if (!skip("?")) return inside();
    if (skip("=")) return Expression::around(Kind::LookAhead, inside());
    if (skip("!")) return Expression::around(Kind::NegativeLookAhead, inside());
    if (skip(">")) return Expression::around(Kind::Opaque, inside());
    if (skip("<=") || skip("<!")) {
      inside();
      return Expression::around(Kind::Opaque, {Kind::Sequence});
    }
    if (skip("<") || skip("P<")) {
      take_until('>');
      return inside();
    }
    while (!skip(":")) {
      if (skip(")")) return {Kind::Sequence};  // The flags hold to the end of the enclosing group.
      const char32_t flag = take();
      if (flag != 'i' && flag != 's' && flag != 'u') throw UnknownSyntax{};
      flags_.ignores_case = flags_.ignores_case || flag == 'i';
      flags_.dot_takes_all = flags_.dot_takes_all || flag == 's';
    }
    return inside();
  }

  CharacterClass class_of(std::vector<Range> ranges) const {
    return CharacterClass::of(flags_.ignores_case ? in_either_case(ranges) : CodePoints(std::move(ranges)));
  }

  CharacterClass bracketed() {
    const bool is_negated = skip("^");
    CharacterClass named;
    std::vector<Range> ranges;
    while (!skip("]")) {
      spend(1);
      if (rest_.starts_with("[:") &&
          rest_.substr(0, sizeof("[:^xdigit:]")).find(":]", 2) != std::string::npos)
        throw UnknownSyntax{};
      if (const std::optional<CharacterClass> member = named_class()) {
        named = named | *member;
        continue;
      }
      const char32_t first = character();
      const bool is_range = !rest_.starts_with("-]") && skip("-");
      if (const std::optional<CharacterClass> member = is_range ? named_class() : std::nullopt) {
        named = named | *member;  // As in [+-\d], where the hyphen stands for itself.
        ranges.insert(ranges.end(), {{first, first}, {'-', '-'}});
        continue;
      }
      ranges.push_back({first, is_range ? character() : first});
      if (ranges.back().last < first) throw UnknownSyntax{};
    }
    const CharacterClass all = named | class_of(std::move(ranges));
    return is_negated ? ~all : all;
  }

  /// Such as \d, \S or \p{L}.
  std::optional<CharacterClass> named_class() {
    if (rest_.size() < 2 || rest_[0] != '\\') return std::nullopt;
    const std::string letter = ascii_lower(rest_.substr(1, 1));
    if (letter.find_first_of("dwsp") != 0) return std::nullopt;
    const bool is_negated = letter[0] != rest_[1];
    rest_.remove_prefix(2);
    CharacterClass found;
    if (letter == "d") {
      found = {CodePoints({Range{'0', '9'}}), characters_with_property("Nd")};
    } else if (letter == "w") {
      found = {ascii_word_characters(), characters_with_property("Xwd")};
    } else if (letter == "s") {
      const CodePoints common = characters_with_property("Z") | CodePoints({Range{'\t', '\r'}});
      found = {common | CodePoints({Range{0xFEFF, 0xFEFF}}),
               common | CodePoints({{0x1C, 0x1F}, {0x85, 0x85}})};
    } else {
      found = CharacterClass::of(characters_with_property(property_name()));
    }
    return is_negated ? ~found : found;
  }

  /// Parses a property's name, and returns PCRE2's spelling of it.
  std::string property_name() {
    std::string name;
    if (skip("{")) {
      if (!skip("General_Category=")) skip("gc=");
      name = take_until('}');
    } else {
      append_utf8(take(), name);
    }
    for (const auto& [full, brief] : {std::pair{"Letter", "L"},
                                      {"Uppercase_Letter", "Lu"},
                                      {"Lowercase_Letter", "Ll"},
                                      {"Mark", "M"},
                                      {"Number", "N"},
                                      {"Decimal_Number", "Nd"},
                                      {"Punctuation", "P"},
                                      {"Symbol", "S"}}) {
      if (name == full) return brief;
    }
    return name;
  }

  char32_t hexadecimal(std::string_view digits) {
    uint32_t code = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
    if (error != std::errc() || end != digits.data() + digits.size() || code > kLastCodePoint)
      throw UnknownSyntax{};
    return code;
  }

  char32_t code_of_digits(size_t count) {
    if (skip("{")) return hexadecimal(take_until('}'));
    if (rest_.size() < count) throw UnknownSyntax{};
    const char32_t code = hexadecimal(rest_.substr(0, count));
    rest_.remove_prefix(count);
    return code;
  }

  /// Parses a literal character or an escape.
  char32_t character() {
    if (!skip("\\")) return take();
    if (skip("x")) return code_of_digits(2);
    if (skip("U")) return code_of_digits(8);
    if (skip("c")) return take() % 32;
    if (skip("u")) {
      const char32_t code = code_of_digits(4);
      const bool is_pair = code >= kFirstSurrogate && code < kFirstLowSurrogate && skip("\\u");
      const char32_t low = is_pair ? code_of_digits(4) : kFirstLowSurrogate;
      if (low < kFirstLowSurrogate || low > kLastSurrogate) throw UnknownSyntax{};
      return is_pair ? join_surrogates(code, low) : code;
    }
    const char32_t code = take();
    if (code >= 0x80 || !is_ascii_alphanumeric(static_cast<char>(code))) return code;
    if (code == '0' && rest_.substr(0, 1).find_first_of("0123456789") != 0) return 0;
    const size_t index = std::string_view("bfnrtv").find(static_cast<char>(code));
    if (index == std::string_view::npos) throw UnknownSyntax{};
    return "\b\f\n\r\t\v"[index];
  }

  std::string_view rest_;
  Flags flags_;
};

}  // namespace

Expression Expression::character(Range range) {
  const CodePoints characters({range});
  return {Kind::Character, {}, characters, characters};
}

Expression Expression::any_text() { return around(Kind::Repeat, character({0, kLastCodePoint})); }

Expression Expression::around(Kind kind, Expression part) {
  Expression whole{kind};
  whole.parts.push_back(std::move(part));
  return whole;
}

std::optional<Expression> parse(std::string_view pattern) {
  try {
    return ExpressionReader(pattern).read();
  } catch (const UnknownSyntax&) {
    return std::nullopt;
  }
}

}  // namespace trivet::regex
