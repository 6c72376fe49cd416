#include "generation/stop_strings.h"

#include <algorithm>
#include <utility>

#include "text/strings/partial_match.h"

namespace trivet {

StopStrings::StopStrings(std::vector<std::string> strings) : strings_(std::move(strings)) {
  std::erase(strings_, "");
  // Of two that start at the same place, the shorter is complete first.
  std::ranges::stable_sort(strings_, {}, &std::string::size);
}

std::vector<ReplyEvent> StopStrings::pass(std::vector<ReplyEvent> events, bool is_last) {
  using Kind = ReplyEvent::Kind;
  std::vector<ReplyEvent> passed;
  const auto pass_answer = [&](std::string_view text, bool is_whole) {
    if (std::string sure = pass_text(text, is_whole); !sure.empty())
      passed.push_back({Kind::Answer, std::move(sure)});
  };
  for (ReplyEvent& event : events) {
    if (event.kind == Kind::Answer) {
      pass_answer(event.text, false);
    } else if (matched_.empty()) {
      pass_answer("", true);  // What was held back comes first, to keep the order.
      if (event.kind == Kind::CallAbandoned) event.text = pass_text(event.text, true);
      passed.push_back(std::move(event));
    }
  }
  if (is_last) pass_answer("", true);
  return passed;
}

std::string StopStrings::pass_text(std::string_view text, bool is_last) {
  if (!matched_.empty()) return "";
  held_ += text;
  size_t found = std::string::npos;
  size_t safe = held_.size();
  for (const std::string& stop : strings_) {
    if (const size_t start = held_.find(stop); start < found) {
      found = start;
      matched_ = stop;
    }
    if (!is_last) safe = std::min(safe, possible_start(held_, stop));
  }
  if (!matched_.empty()) return std::exchange(held_, "").substr(0, found);
  return std::exchange(held_, held_.substr(safe)).substr(0, safe);
}

}  // namespace trivet
