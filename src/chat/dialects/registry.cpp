#include "chat/dialects/registry.h"

namespace trivet {

const CallSyntaxes& call_syntaxes() {
  static const CallSyntaxes kAll = [] {
    CallSyntaxes all;
    for (const auto add : {add_json_calls, add_named_calls, add_tagged_calls, add_gemma_call, add_python_call,
                           add_harmony_call})
      add(all);
    return all;
  }();
  return kAll;
}

const CallSyntax& default_call_syntax() { return *call_syntaxes().front(); }

const CallSyntax* implied_call_syntax(const Tokenizer& tokenizer) {
  for (const auto& syntax : call_syntaxes()) {
    if (syntax->is_implied_by(tokenizer)) return syntax.get();
  }
  return nullptr;
}

}  // namespace trivet
