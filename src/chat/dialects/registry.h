#pragma once

#include <memory>
#include <vector>

#include "chat/dialects/call_syntax.h"

namespace trivet {

using CallSyntaxes = std::vector<std::unique_ptr<const CallSyntax>>;

/// Every known syntax, in the order in which they are tried on a template.
const CallSyntaxes& call_syntaxes();
/// JSON within <tool_call>, which we ask of a model whose own syntax we do not know.
const CallSyntax& default_call_syntax();
/// The syntax that the vocabulary alone implies, or null.
const CallSyntax* implied_call_syntax(const Tokenizer& tokenizer);

// Each is defined in the *_call.cpp file of the same name.
void add_json_calls(CallSyntaxes& all);
void add_named_calls(CallSyntaxes& all);
void add_tagged_calls(CallSyntaxes& all);
void add_gemma_call(CallSyntaxes& all);
void add_python_call(CallSyntaxes& all);
void add_harmony_call(CallSyntaxes& all);

}  // namespace trivet
