#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "chat/toy_chat.h"

namespace trivet {

/// A tool "f", with a parameter of each type and no required one.
extern const std::string kOneTool;

/// Reads `text` as a reply to `request`: one byte at a time, and then once for each possible split point.
/// Fails the test unless the events are well ordered and always give the same reply, which it returns.
Reply replay(const Metadata& model, std::string_view text, std::string_view request = kOneTool,
             ReplyEnd end = ReplyEnd::Finished);

inline Reply replay(ToyTemplate family, std::string_view text, std::string_view request = kOneTool,
                    ReplyEnd end = ReplyEnd::Finished) {
  return replay(toy_chat_model(family), text, request, end);
}

inline Reply as_answer(const std::string& text) { return {.answer = text}; }
inline Reply as_call(const std::string& arguments) { return {.calls = {{"f", arguments}}}; }

}  // namespace trivet
