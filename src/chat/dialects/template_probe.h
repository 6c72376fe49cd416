#pragma once

#include "chat/dialects/call_syntax.h"
#include "chat/prompt/chat_template.h"
#include "chat/reading/text_reader.h"

namespace trivet {

/// What rendering a few synthetic conversations reveals about the format of the model's replies.
struct TemplateFindings {
  bool lists_tools = false;
  bool writes_calls = false;
  /// Null if the template shows no known syntax.
  const CallSyntax* syntax = nullptr;
  /// Empty if the template shows no reasoning tags.
  ThinkTags think;
  /// The template puts white space between the prompt and an answer, so the model does too.
  bool pads_answer = false;
};

/// Detects the call syntax by round trip: a syntax matches if its parser returns exactly the calls that the
/// template rendered. If the template renders no calls, the example in its tool instructions decides.
TemplateFindings probe_template(const ChatTemplate& chat_template, const Tokenizer& tokenizer);

/// Whether the vocabulary has a control token of this spelling.
bool has_control_token(const Tokenizer& tokenizer, std::string_view spelling);

}  // namespace trivet
