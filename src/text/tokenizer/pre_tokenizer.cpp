#include "text/tokenizer/pre_tokenizer.h"

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>

#include "base/fail.h"
#include "text/strings/pcre_support.h"

namespace trivet {
namespace {

[[noreturn]] void fail_in_pcre2(int error) {
  fail("cannot split the text into words: {}", pcre_message(error));
}

/// PCRE2's \s takes U+180E for a space, and Hugging Face's does not.
std::string with_unicode_spaces(std::string_view pattern) {
  std::string result;
  while (!pattern.empty()) {
    const std::string_view item = pattern.substr(0, pattern.front() == '\\' ? 2 : 1);
    if (item == R"(\s)") {
      result += R"(\p{White_Space})";
    } else {
      result += item == R"(\S)" ? R"(\P{White_Space})" : item;
    }
    pattern.remove_prefix(item.size());
  }
  return result;
}

/// Two pieces of real patterns look through a whole run of characters from each place in it, which takes
/// quadratic time. Their replacements match the same, and look through a run only from its start.
std::string in_linear_time(std::string pattern) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 2> kReplacements{{
      {R"(\s+$)", R"((?<!\s)\s+$)"},
      {R"(\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N})))",
       R"((?<=\p{N})\p{N}{3}|\p{N}{1,3}(?=(?:\p{N}{3})*+(?!\p{N})))"},
  }};
  for (const auto& [slow, quick] : kReplacements) {
    if (const size_t place = pattern.find(slow); place != std::string::npos)
      pattern.replace(place, slow.size(), quick);
  }
  return pattern;
}

PcreObject<pcre2_code> compile(std::string_view pattern) {
  int error = 0;
  PCRE2_SIZE place = 0;
  pcre2_code* code =
      pcre2_compile(code_units(pattern), pattern.size(), PCRE2_UTF | PCRE2_UCP, &error, &place, nullptr);
  if (code == nullptr) fail_in_pcre2(error);
  // Where the system forbids generated code this fails, and matching is interpreted.
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  return adopt_pcre(code, pcre2_code_free);
}

}  // namespace

class PreTokenizer::Pattern {
 public:
  explicit Pattern(std::string_view pattern)
      : code_(compile(with_unicode_spaces(in_linear_time(std::string(pattern))))),
        context_(adopt_pcre(pcre2_match_context_create(nullptr), pcre2_match_context_free)) {
    // The patterns back up over a run of characters once, which the default limit forbids for long runs.
    pcre2_set_match_limit(context_.get(), std::numeric_limits<uint32_t>::max());
  }

  /// Gives `take` the matches and the gaps between them, until it returns false. Returns whether it went on.
  template <class Take>
  bool cut(std::string_view text, pcre2_match_data* match, const Take& take) const {
    size_t done = 0;
    while (done < text.size() && search(text, done, match)) {
      // `take` may use `match` for the next pattern, so the bounds are copied.
      const size_t start = pcre2_get_ovector_pointer(match)[0];
      const size_t end = pcre2_get_ovector_pointer(match)[1];
      if (start > done && !take(text.substr(done, start - done))) return false;
      if (!take(text.substr(start, end - start))) return false;
      done = end;
    }
    return done == text.size() || take(text.substr(done));
  }

 private:
  bool search(std::string_view text, size_t start, pcre2_match_data* match) const {
    // The UTF check would read the whole rest of the text again for every word.
    const int result = pcre2_match(code_.get(), code_units(text), text.size(), start,
                                   PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match, context_.get());
    if (result < PCRE2_ERROR_NOMATCH) fail_in_pcre2(result);
    return result >= 0;
  }

  PcreObject<pcre2_code> code_;
  PcreObject<pcre2_match_context> context_;
};

PreTokenizer::PreTokenizer(std::span<const std::string_view> patterns)
    : patterns_(patterns.begin(), patterns.end()) {}

PreTokenizer::~PreTokenizer() = default;

void PreTokenizer::split(std::string_view text, const TakeWord& take) const {
  const auto match = adopt_pcre(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const std::function<bool(size_t, std::string_view)> cut_from = [&](size_t step, std::string_view part) {
    if (step == patterns_.size()) return take(part);
    return patterns_[step].cut(part, match.get(),
                               [&](std::string_view smaller) { return cut_from(step + 1, smaller); });
  };
  cut_from(0, text);
}

}  // namespace trivet
