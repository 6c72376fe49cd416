#include "text/jinja/lexer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/ascii.h"
#include "base/fail.h"
#include "text/jinja/limits.h"
#include "text/jinja/literals.h"
#include "text/jinja/strings.h"
#include "text/strings/utf8.h"

namespace trivet::jinja {
namespace {

bool is_ascii_digit(char byte) { return byte >= '0' && byte <= '9'; }

bool is_in_name(char byte) { return is_ascii_alphanumeric(byte) || byte == '_'; }

std::string_view without_leading_spaces(std::string_view text) {
  while (!text.empty() && is_space(first_character(text).code))
    text.remove_prefix(first_character(text).size);
  return text;
}

/// Every kind of line end becomes "\n", and the last one is dropped.
std::string with_plain_lines(std::string_view source) {
  std::string text;
  for (size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) text += source[i] == '\r' ? '\n' : source[i];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

/// Whether `text` starts with a tag that holds this word alone.
bool is_bare_tag(std::string_view text, std::string_view word) {
  if (!text.starts_with("{%")) return false;
  text = without_leading_spaces(text.substr(text.starts_with("{%-") || text.starts_with("{%+") ? 3 : 2));
  if (!text.starts_with(word)) return false;
  text = without_leading_spaces(text.substr(word.size()));
  return text.starts_with("%}") || text.starts_with("-%}") || text.starts_with("+%}");
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source), rest_(source) {}

  std::vector<Lexeme> run() {
    while (true) {
      read_text(next_tag());
      if (rest_.empty()) break;
      if (rest_.starts_with("{#")) {
        skip_tag("#}");
      } else if (is_bare_tag(rest_, "raw")) {
        read_raw();
      } else {
        read_tag(rest_.starts_with("{{") ? "}}" : "%}");
      }
    }
    add(Lexeme::Kind::End, "");
    return std::move(lexemes_);
  }

  int line() {
    const size_t place = source_.size() - rest_.size();
    line_ += static_cast<int>(std::ranges::count(source_.substr(counted_, place - counted_), '\n'));
    counted_ = place;
    return line_;
  }

 private:
  void add(Lexeme::Kind kind, std::string_view spelling, Value value = {}) {
    lexemes_.push_back({kind, line(), std::string(spelling), std::move(value)});
  }

  void take_lexeme(Lexeme::Kind kind, size_t size) {
    add(kind, rest_.substr(0, size));
    rest_.remove_prefix(size);
  }

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  size_t next_tag() const {
    for (size_t place = rest_.find('{'); place < rest_.size() - 1; place = rest_.find('{', place + 1)) {
      if (std::string_view("{%#").find(rest_[place + 1]) != kNotFound) return place;
    }
    return rest_.size();
  }

  /// Reads the text before a tag, less the spaces that the tag strips.
  void read_text(size_t size) {
    const bool starts_line =
        rest_.size() == source_.size() || source_[source_.size() - rest_.size() - 1] == '\n';
    std::string_view text = rest_.substr(0, size);
    const std::string_view tag = rest_.substr(size, 3);
    if (tag.ends_with('-')) {
      text = text.substr(0, strip(MarkedText(text), Side::Right).size());
    } else if (!tag.empty() && !tag.starts_with("{{") && !tag.ends_with('+')) {
      const size_t last_line = text.rfind('\n') + 1;
      const bool is_margin =
          (last_line > 0 || starts_line) && without_leading_spaces(text.substr(last_line)).empty();
      if (is_margin) text = text.substr(0, last_line);
    }
    if (!text.empty()) add(Lexeme::Kind::Text, "", Value(text));
    rest_.remove_prefix(size);
  }

  /// If the tag ends here, skips `close` and the spaces that it strips.
  bool skip_close(const std::string& close, bool trims_line) {
    if (skip("-" + close)) {
      rest_ = without_leading_spaces(rest_);
      return true;
    }
    if (close != "}}" && skip("+" + close)) return true;
    if (!skip(close)) return false;
    if (trims_line) skip("\n");
    return true;
  }

  void skip_open() {
    rest_.remove_prefix(2);
    if (!skip("-")) skip("+");
  }

  void skip_tag(const std::string& close, bool trims_line = true) {
    skip_open();
    const size_t end = rest_.find(close);
    if (end == kNotFound) fail("a comment is not closed");
    rest_.remove_prefix(end > 0 && (rest_[end - 1] == '-' || rest_[end - 1] == '+') ? end - 1 : end);
    skip_close(close, trims_line);
  }

  void read_raw() {
    skip_tag("%}", /*trims_line=*/false);
    size_t end = rest_.find("{%");
    while (end != kNotFound && !is_bare_tag(rest_.substr(end), "endraw")) end = rest_.find("{%", end + 1);
    if (end == kNotFound) fail("'raw' has no 'endraw'");
    read_text(end);
    skip_tag("%}");
  }

  void read_tag(const std::string& close) {
    add(Lexeme::Kind::Symbol, rest_.substr(0, 2));
    skip_open();
    // In {{ {'a': {}} }}, the first }} does not end the tag.
    int open_braces = 0;
    while (true) {
      rest_ = without_leading_spaces(rest_);
      if (rest_.empty()) fail("expected '{}', but the template ends", close);
      if (open_braces == 0 && skip_close(close, close == "%}")) break;
      if (rest_.front() == '{') ++open_braces;
      if (rest_.front() == '}' && --open_braces < 0) fail("expected '{}', but found '}}'", close);
      read_lexeme();
    }
    add(Lexeme::Kind::Symbol, close);
  }

  void read_lexeme() {
    constexpr std::array kPairs{"//", "**", "==", "!=", "<=", ">="};
    const char first = rest_.front();
    if (first == '"' || first == '\'') {
      add(Lexeme::Kind::Literal, "", take_string(rest_));
    } else if (is_ascii_digit(first)) {
      add(Lexeme::Kind::Literal, "", take_number(rest_, lexemes_.back().spelling == "."));
    } else if (is_in_name(first)) {
      const size_t size = std::ranges::find_if_not(rest_, is_in_name) - rest_.begin();
      if (size > kMaxNameLength) fail("a name is longer than the limit of {} characters", kMaxNameLength);
      take_lexeme(Lexeme::Kind::Name, size);
    } else {
      const bool is_pair =
          std::ranges::any_of(kPairs, [&](const char* pair) { return rest_.starts_with(pair); });
      take_lexeme(Lexeme::Kind::Symbol, is_pair ? 2 : first_character(rest_).size);
    }
  }

  std::string_view source_;
  std::string_view rest_;
  std::vector<Lexeme> lexemes_;
  /// The line at the byte `counted_`.
  int line_ = 1;
  size_t counted_ = 0;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source) {
  if (source.size() > kMaxSourceBytes) fail("it is larger than the limit of {} MiB", kMaxSourceBytes >> 20);
  const std::string text = with_plain_lines(source);
  Lexer lexer(text);
  try {
    return lexer.run();
  } catch (const Error& error) {
    fail("line {}: {}", lexer.line(), error.what());
  }
}

}  // namespace trivet::jinja
