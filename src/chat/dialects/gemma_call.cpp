// Gemma 4: <|tool_call>call:f{key:<|"|>text<|"|>,count:3}<tool_call|>. Nothing in a string is escaped.
#include <nlohmann/json.hpp>

#include "chat/dialects/named_call.h"
#include "chat/dialects/registry.h"

namespace trivet {
namespace {

constexpr std::string_view kGemmaQuote = "<|\"|>";

class GemmaCall final : public NamedCall {
 public:
  GemmaCall()
      : NamedCall({CallFrame::Grouping::BlockPerCall, "<|tool_call>", "<tool_call|>", "call:"},
                  {.notation = {.raw_quote = kGemmaQuote, .takes_keywords = true}}) {}

 private:
  Grammar::Rule arguments_grammar(MarkupGrammar& rules, SchemaCompiler& schema) const override {
    const auto argument = [&](Grammar::Rule name, Grammar::Rule value, bool is_bare) {
      const Grammar::Rule quote = is_bare ? rules.marker(kGemmaQuote) : rules.nothing();
      return rules.sequence({name, rules.literal(":"), quote, value, quote});
    };
    const Grammar::Rule arguments = schema.tagged_arguments({.argument = argument,
                                                             .separator = rules.literal(","),
                                                             .name_end = ":",
                                                             .text_end = std::string(kGemmaQuote)});
    return rules.sequence({rules.literal("{"), arguments, rules.literal("}")});
  }

  std::string write_arguments(const Json& value) const override {
    if (value.is_string())
      return std::string(kGemmaQuote).append(value.get<std::string>()).append(kGemmaQuote);
    if (value.is_primitive()) return verbatim_json_text(value);
    std::string items;
    for (const auto& item : value.items()) {
      items += (items.empty() ? "" : ",") + (value.is_object() ? item.key() + ":" : "") +
               write_arguments(item.value());
    }
    return value.is_object() ? "{" + items + "}" : "[" + items + "]";
  }
};

}  // namespace

void add_gemma_call(CallSyntaxes& all) { all.push_back(std::make_unique<GemmaCall>()); }

}  // namespace trivet
