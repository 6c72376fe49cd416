// The passes that apply fixups to a history. None drops any text. As far as possible, a message's result
// depends only on earlier messages, so that the prompts of successive turns share a prefix in the cache.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "chat/dialect.h"
#include "chat/prompt/fixups.h"
#include "chat/request.h"

namespace trivet {

using History = std::vector<Message>;

/// Runs all the passes below.
History apply_fixups(History history, Fixups fixups, const Dialect& dialect);

/// Puts the results of each message's calls right after it and in the calls' order, since most templates
/// pair them by position. Every call gets an id and a name, and its result the same.
History pair_calls(History history, Fixups fixups);
/// A user message that reports a tool's result.
Message result_as_text(Message result);
/// Turns into text the calls and results that the template would not show.
void inline_calls(History& history, Fixups fixups, const Dialect& dialect);
/// Splits messages that hold more than the template accepts in one.
History split_calls(History history, Fixups fixups);

/// Changes roles to ones that the template accepts at that position, and merges neighbours with the same
/// role.
History merge_turns(History history, Fixups fixups);
/// Inserts the placeholder turns that the template requires.
History fill_turns(History history, Fixups fixups);

/// Joins two texts, of which either may be empty.
inline void append_paragraph(std::string& text, std::string_view more, std::string_view gap = "\n\n") {
  if (!text.empty() && !more.empty()) text += gap;
  text += more;
}

}  // namespace trivet
