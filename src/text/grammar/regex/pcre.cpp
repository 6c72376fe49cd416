#include "text/grammar/regex/pcre.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "base/fail.h"
#include "base/work_budget.h"
#include "text/strings/pcre_support.h"
#include "text/strings/utf8.h"

namespace trivet::regex {
namespace {

constexpr size_t kMaxBacktrackingWork = 2'000'000;
constexpr uint32_t kMaxBacktrackingKib = 16 << 10;

PcreObject<pcre2_code> compile_pcre(std::string_view pattern, uint32_t options) {
  const auto context = adopt_pcre(pcre2_compile_context_create(nullptr), pcre2_compile_context_free);
  pcre2_set_compile_extra_options(context.get(), PCRE2_EXTRA_ALT_BSUX);
  options |= PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_MATCH_UNSET_BACKREF |
             PCRE2_NEVER_BACKSLASH_C;
  int error = 0;
  PCRE2_SIZE place = 0;
  pcre2_code* code =
      pcre2_compile(code_units(pattern), pattern.size(), options, &error, &place, context.get());
  if (code == nullptr) throw Error(pcre_message(error));
  return adopt_pcre(code, pcre2_code_free);
}

/// PCRE2's own limit starts anew at each place in the text, so a callout counts the steps.
struct StepCounter {
  size_t work = 0;
  size_t place = 0;

  static int count(pcre2_callout_block* step, void* self) {
    StepCounter& counter = *static_cast<StepCounter*>(self);
    const size_t before = std::exchange(counter.place, step->current_position);
    counter.work += 1 + (std::max(before, counter.place) - std::min(before, counter.place)) / 16;
    return counter.work > kMaxBacktrackingWork ? PCRE2_ERROR_MATCHLIMIT : 0;
  }
};

CodePoints search_unicode(const std::string& name) {
  const auto code = compile_pcre("\\p{" + name + "}+", 0);
  std::string text;
  for (char32_t c = 0; c <= kLastCodePoint; ++c) {
    if (c < kFirstSurrogate || c > kLastSurrogate) append_utf8(c, text);
  }
  const auto match = adopt_pcre(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const PCRE2_SIZE* found = pcre2_get_ovector_pointer(match.get());
  const auto code_at = [&](size_t place) {
    return place == text.size() ? kLastCodePoint + 1
                                : first_character({&text[place], text.size() - place}).code;
  };
  std::vector<Range> ranges;
  for (size_t place = 0; pcre2_match(code.get(), code_units(text), text.size(), place, PCRE2_NO_UTF_CHECK,
                                     match.get(), nullptr) >= 0;
       place = found[1]) {
    ranges.push_back({code_at(found[0]), code_at(found[1]) - 1});
  }
  return CodePoints(std::move(ranges));
}

}  // namespace

struct Pcre::Code {
  PcreObject<pcre2_code> compiled;
};

Pcre::Pcre(std::string_view pattern)
    : code_(std::make_unique<Code>(Code{compile_pcre(pattern, PCRE2_AUTO_CALLOUT)})) {
  size_t bytes = 0;
  pcre2_pattern_info(code_->compiled.get(), PCRE2_INFO_SIZE, &bytes);
  spend_on_characters(bytes);
}

Pcre::~Pcre() = default;

bool Pcre::is_found_in(std::string_view text) const {
  StepCounter counter;
  const auto context = adopt_pcre(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  pcre2_set_callout(context.get(), StepCounter::count, &counter);
  pcre2_set_heap_limit(context.get(), kMaxBacktrackingKib);
  const auto match = adopt_pcre(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const int result =
      pcre2_match(code_->compiled.get(), code_units(text), text.size(), 0, 0, match.get(), context.get());
  spend(counter.work + text.size() / 16);
  if (result < 0 && result != PCRE2_ERROR_NOMATCH)
    fail("a 'pattern' of the schema is too costly to check: {}", pcre_message(result));
  return result >= 0;
}

CodePoints characters_with_property(const std::string& name) {
  constexpr size_t kWorkForSearch = 400'000;
  constexpr size_t kPropertiesToKeep = 256;
  static std::mutex mutex;
  static std::map<std::string, CodePoints> known;
  if (const std::lock_guard lock(mutex); known.contains(name)) return known.at(name);
  CodePoints found = search_unicode(name);
  if (const std::lock_guard lock(mutex); known.size() < kPropertiesToKeep) known.emplace(name, found);
  spend(kWorkForSearch);
  return found;
}

}  // namespace trivet::regex
