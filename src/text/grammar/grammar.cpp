#include "text/grammar/grammar.h"

#include <utility>

#include "base/fail.h"

namespace trivet {

ByteSet byte_range(uint8_t first, uint8_t last) {
  ByteSet bytes;
  for (int byte = first; byte <= last; ++byte) bytes.set(byte);
  return bytes;
}

ByteSet bytes_in(std::string_view members) {
  ByteSet bytes;
  for (const char member : members) bytes.set(static_cast<uint8_t>(member));
  return bytes;
}

Grammar::Grammar() {
  for (int byte = 0; byte < 256; ++byte) add(ByteSet().set(byte));
}

Grammar::Rule Grammar::add(Node node) {
  constexpr size_t kMaxRules = 300'000;
  if (nodes_.size() == kMaxRules) fail("the schema is too large: it takes more than {} rules", kMaxRules);
  nodes_.push_back(std::move(node));
  return static_cast<Rule>(nodes_.size()) - 1;
}

Grammar::Rule Grammar::literal(std::string_view text) {
  spend_on_characters(text.size());
  std::vector<Rule> parts;
  for (const char c : text) parts.push_back(static_cast<uint8_t>(c));
  return parts.size() == 1 ? parts.front() : sequence(std::move(parts));
}

Grammar::Rule Grammar::until(std::string_view marker, Rule rest, bool may_end) {
  // One state for each prefix of the marker that the text may end with.
  std::vector<Rule> states;
  for (size_t matched = 0; matched < marker.size(); ++matched) states.push_back(open_choice());
  states.push_back(rest);
  const ByteSet first = bytes_in(marker.substr(0, 1));
  for (size_t matched = 0; matched < marker.size(); ++matched) {
    const ByteSet next = bytes_in(marker.substr(matched, 1));
    add_alternative(states[matched], sequence({byte(next), states[matched + 1]}));
    if (matched > 0) add_alternative(states[matched], sequence({byte(first & ~next), states[1]}));
    add_alternative(states[matched], sequence({byte(byte_range(0, 0xFE) & ~first & ~next), states[0]}));
    if (may_end) add_alternative(states[matched], nothing());
  }
  return states[0];
}

}  // namespace trivet
