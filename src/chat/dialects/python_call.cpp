// LFM2: <|tool_call_start|>[f(key="text", count=3)]<|tool_call_end|>, as in Python. Its templates do not
// escape the quotes in a string.
#include <nlohmann/json.hpp>

#include "chat/dialects/named_call.h"
#include "chat/dialects/registry.h"

namespace trivet {
namespace {

class PythonCall final : public NamedCall {
 public:
  PythonCall()
      : NamedCall({.grouping = CallFrame::Grouping::List,
                   .block_open = "<|tool_call_start|>",
                   .block_close = "<|tool_call_end|>",
                   .is_known_by_tag = true},
                  {.notation = {.has_loose_quotes = true, .takes_keywords = true}}) {}

 private:
  Grammar::Rule arguments_grammar(MarkupGrammar& rules, SchemaCompiler& schema) const override {
    const auto argument = [&](Grammar::Rule name, Grammar::Rule value, bool /*is_bare*/) {
      return rules.sequence({name, rules.literal("="), value});
    };
    const Grammar::Rule arguments =
        schema.tagged_arguments({.argument = argument, .separator = rules.punctuation(","), .name_end = "="});
    return rules.sequence({rules.literal("("), arguments, rules.literal(")")});
  }

  std::string write_arguments(const Json& arguments) const override {
    std::string items;
    for (const auto& item : arguments.items())
      items += (items.empty() ? "" : ", ") + item.key() + "=" + verbatim_json_text(item.value());
    return "(" + items + ")";
  }
};

}  // namespace

void add_python_call(CallSyntaxes& all) { all.push_back(std::make_unique<PythonCall>()); }

}  // namespace trivet
