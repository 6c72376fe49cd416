#pragma once

#include "chat/dialects/call_syntax.h"
#include "chat/reading/text_reader.h"
#include "text/chat_template.h"

namespace trivet {

/// What a template shows of its model's replies when it renders a few made-up conversations.
struct TemplateFindings {
  bool lists_tools = false;
  bool writes_calls = false;
  /// Null if it shows no syntax that we know.
  const CallSyntax* syntax = nullptr;
  /// Empty if it shows none.
  ThinkTags think;
  /// It puts white space between the prompt and an answer, so the model does too.
  bool pads_answer = false;
};

/// A syntax is taken if its reader gives back exactly the calls that the template wrote. If the template
/// writes none, it is the one whose example the template's instructions have.
TemplateFindings probe_template(const ChatTemplate& chat_template, const Tokenizer& tokenizer);

/// Whether the vocabulary has a control token of this spelling.
bool has_control_token(const Tokenizer& tokenizer, std::string_view spelling);

}  // namespace trivet
