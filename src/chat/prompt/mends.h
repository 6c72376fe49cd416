// A chat template takes only some of the histories that clients send: on others it raises an error, or
// silently drops a message. A mend rewrites one kind of history into a form that such a template takes.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace trivet {

enum class Mend : uint8_t {
  // The order of turns (turn_order.cpp).
  LabelSpeakers,     ///< a speaker's name goes into the text
  DropEmptyReplies,  ///< an assistant message with neither text nor calls is left out
  SystemAsUser,      ///< every system message becomes the user's
  LateSystemAsUser,  ///< one in mid-chat does, where it keeps its place and the cached prefix
  SystemInLastUser,  ///< unless the user speaks last, the system's text joins the last user message
  MergeSystems,      ///< neighbours with this role become one message
  MergeUsers,        ///< likewise
  MergeReplies,      ///< likewise
  UserFirst,         ///< an empty user message opens a chat that no user opens
  UserSomewhere,     ///< one opens a chat that has no user message at all
  ReplyBeforeUser,   ///< an assistant message parts a call or a result from the next user message

  // Calls and their results (call_pairs.cpp, call_turns.cpp).
  NineCharacterIds,   ///< ids are nine letters and digits, as Mistral wants them
  NamedIds,           ///< ids are "functions.NAME:N", since Kimi writes no other name
  FillResults,        ///< every call gets a result
  OrphansAsText,      ///< a result without its call becomes a user message
  ResultsAsText,      ///< every result does
  CallsAsText,        ///< calls are written into the assistant's text
  OneCallPerMessage,  ///< each call is a message, followed by its result
  TextBeforeCalls,    ///< what the assistant said beside its calls is a message of its own, or is quoted
  TextToAnswer,       ///< or, once the turn is answered, it joins that answer
  ReasoningIntoText,  ///< a message with calls has reasoning or text, but not both

  // The values that the template is given (message_values.cpp, tool_list.cpp).
  EmptyToolList,         ///< variables for tools are defined even where there are none
  ContentParts,          ///< content is a list of typed parts
  NullContent,           ///< a message with calls and no text has null as its content
  ArgumentsAsString,     ///< a call's arguments are JSON in a string
  EmptyReasoning,        ///< every assistant message has reasoning, if only an empty one
  ReasoningAsThinking,   ///< reasoning has the key "thinking"
  ReasoningAsReasoning,  ///< or "reasoning"
  ReasoningAsPart,       ///< or is a part of the content
  InlineReferences,      ///< a schema's $ref is replaced by its target
  PlainSchemas,          ///< and every schema has one type, a description, and properties or items
  SchemasAsText,         ///< a tool's schema is given in its description
  HideTags,              ///< the template cannot find tags in a message's text
};

class Mends {
 public:
  constexpr Mends() = default;
  constexpr Mends(std::initializer_list<Mend> mends) {
    for (const Mend mend : mends) bits_ |= uint64_t{1} << static_cast<int>(mend);
  }

  bool has(Mend mend) const { return (bits_ & Mends{mend}.bits_) != 0; }

  Mends operator|(Mends other) const {
    other.bits_ |= bits_;
    return other;
  }

 private:
  uint64_t bits_ = 0;
};

}  // namespace trivet
