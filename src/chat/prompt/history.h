// The steps that mend a history. None drops any text. As far as possible, what a step makes of a message
// depends only on those before it, so that the prompts of successive turns share their prefix in the cache.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "chat/dialect.h"
#include "chat/prompt/mends.h"
#include "chat/request.h"

namespace trivet {

using History = std::vector<Message>;

/// Applies all the steps below.
History mend_history(History history, Mends mends, const Dialect& dialect);

/// Puts the results of each message's calls right after it and in the calls' order, since most templates
/// pair them by position. Every call gets an id and a name, and its result the same.
History pair_calls(History history, Mends mends);
/// A user message that reports a tool's result.
Message result_as_text(Message result);
/// Turns into text the calls and results that the template would not show.
void inline_calls(History& history, Mends mends, const Dialect& dialect);
/// Parts the messages that hold more than the template takes in one.
History split_calls(History history, Mends mends);

/// Gives messages roles that the template takes in their place, and merges neighbours.
History merge_turns(History history, Mends mends);
/// Adds the turns that the template misses.
History fill_turns(History history, Mends mends);

/// Joins two texts, of which either may be empty.
inline void append_paragraph(std::string& text, std::string_view more, std::string_view gap = "\n\n") {
  if (!text.empty() && !more.empty()) text += gap;
  text += more;
}

}  // namespace trivet
