// A chat template accepts only some of the histories that clients send: on others it raises an error, or
// silently drops a message. A fixup rewrites one kind of history into a form that such a template accepts.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace trivet {

enum class Fixup : uint8_t {
  // The order of turns (turn_order.cpp).
  LabelSpeakers,     ///< a speaker's name goes into the text
  DropEmptyReplies,  ///< an assistant message with neither text nor calls is left out
  SystemAsUser,      ///< every system message becomes the user's
  LateSystemAsUser,  ///< a mid-chat system message becomes the user's, keeping its place
  SystemInLastUser,  ///< unless the user speaks last, the system's text joins the last user message
  MergeSystems,      ///< consecutive system messages become one
  MergeUsers,        ///< the same for user messages
  MergeReplies,      ///< the same for assistant messages
  UserFirst,         ///< an empty user message is added if the chat does not start with one
  UserSomewhere,     ///< the same, but only if the chat has no user message at all
  ReplyBeforeUser,   ///< an assistant message separates a call or result from the next user's

  // Calls and their results (call_pairs.cpp, call_turns.cpp).
  NineCharacterIds,   ///< ids are nine letters and digits, as Mistral wants them
  NamedIds,           ///< ids are "functions.NAME:N", since Kimi writes no other name
  FillResults,        ///< every call gets a result
  OrphansAsText,      ///< a result without its call becomes a user message
  ResultsAsText,      ///< every result becomes a user message
  CallsAsText,        ///< calls are written into the assistant's text
  OneCallPerMessage,  ///< each call is a message, followed by its result
  TextBeforeCalls,    ///< text beside calls becomes a message of its own, or is quoted
  TextToAnswer,       ///< text beside calls moves into the next answer, once there is one
  ReasoningIntoText,  ///< a message with calls has reasoning or text, but not both

  // The values that the template is given (message_values.cpp, tool_list.cpp).
  EmptyToolList,         ///< variables for tools are defined even where there are none
  ContentParts,          ///< content is a list of typed parts
  NullContent,           ///< a message with calls and no text has null as its content
  ArgumentsAsString,     ///< a call's arguments are JSON in a string
  EmptyReasoning,        ///< every assistant message has reasoning, if only an empty one
  ReasoningAsThinking,   ///< reasoning has the key "thinking"
  ReasoningAsReasoning,  ///< reasoning has the key "reasoning"
  ReasoningAsPart,       ///< reasoning is a typed part of the content
  InlineReferences,      ///< a schema's $ref is replaced by its target
  PlainSchemas,          ///< also, every schema has one type, a description, and properties or items
  SchemasAsText,         ///< a tool's schema is given in its description
  HideTags,              ///< tags in a message's text are hidden from the template
};

class Fixups {
 public:
  constexpr Fixups() = default;
  constexpr Fixups(std::initializer_list<Fixup> fixups) {
    for (const Fixup fixup : fixups) bits_ |= uint64_t{1} << static_cast<int>(fixup);
  }

  bool has(Fixup fixup) const { return (bits_ & Fixups{fixup}.bits_) != 0; }

  Fixups operator|(Fixups other) const {
    other.bits_ |= bits_;
    return other;
  }

 private:
  uint64_t bits_ = 0;
};

}  // namespace trivet
