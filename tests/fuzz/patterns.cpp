#include "fuzz/support.h"
#include "fuzz/targets.h"
#include "text/grammar/regex/dfa.h"
#include "text/strings/utf8.h"

namespace trivet::fuzz {

void pattern(std::string_view input) {
  input = input.substr(0, valid_utf8_prefix(input));  // Patterns and texts come out of JSON.
  const Budget budget = small_budget();
  const auto read = regex::Pattern::read(take_section(input));
  regex::Dfa matching({{read}});
  regex::Dfa missing({{read, /*is_negated=*/true}});
  const bool matches = matching.accepts(input);
  if (read->exact) {
    read->exact->is_found_in(input);
  } else {
    require(!matches || !missing.accepts(input), "no text meets a pattern and its negation");
  }
  if (!matches) return;
  int rest = 0;
  for (const char byte : input) rest += (byte & 0xC0) != 0x80 ? 1 : 0;
  for (regex::Dfa::State state = regex::Dfa::kStart; !input.empty(); --rest) {
    require(matching.can_finish(state, {rest, rest}), "each start of a match can be finished at its length");
    const Utf8Character character = first_character(input);
    state = matching.next(state, matching.alphabet().class_of(character.code));
    input.remove_prefix(character.size);
  }
}

}  // namespace trivet::fuzz
