#include "chat/reply_grammar.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "chat/call_parser.h"
#include "text/grammar/schema/compiler.h"
#include "text/harmony.h"

namespace trivet {
namespace {

class ReplyGrammar {
 public:
  using Rule = Grammar::Rule;

  ReplyGrammar(const GrammarVocabulary& vocabulary, CallSyntax syntax, const ToolOffer& offer)
      : vocabulary_(vocabulary), syntax_(syntax), offer_(offer) {}

  std::unique_ptr<TokenFilter> filter(Thinking thinking, const Json* answer_schema) {
    std::vector<Rule> forms;
    if (!offer_.must_call) forms.push_back(answer(answer_schema));
    if (!offer_.tools.empty()) forms.push_back(grammar_.sequence({opening_of_calls(), calls()}));
    const Rule root = after_reasoning(thinking, grammar_.choice(std::move(forms)));
    return vocabulary_.filter(std::move(grammar_), root);
  }

 private:
  template <class... Parts>
  Rule markup(const Parts&... parts) {
    std::string text;
    (text.append(parts), ...);
    return grammar_.literal(vocabulary_.markup(text));
  }

  /// The reader knows a tag by its text, so one that has a control token counts when it is spelled out too.
  Rule until(std::string_view tag, Rule rest, bool may_end = false) {
    const Rule spelled_out = grammar_.until(tag, rest, may_end);
    if (vocabulary_.markup(tag) == tag) return spelled_out;
    const Rule text_without_it = grammar_.until(tag, grammar_.choice({}), /*may_end=*/true);
    return grammar_.choice({spelled_out, grammar_.sequence({text_without_it, markup(tag), rest})});
  }

  Rule any_text() { return grammar_.repeat(grammar_.byte(byte_range(0, 0xFE)), 0); }
  Tags tags() const { return call_tags(syntax_); }
  bool has_tags() const { return syntax_ != CallSyntax::BareJson && syntax_ != CallSyntax::Harmony; }

  Rule after_reasoning(Thinking thinking, Rule body) {
    if (syntax_ == CallSyntax::Harmony) {
      const Rule rest = grammar_.sequence({markup(harmony::kStart, "assistant"), body});
      return grammar_.choice(
          {body, grammar_.sequence({markup(harmony::kChannel, "analysis", harmony::kMessage), any_text(),
                                    markup(harmony::kEnd), rest})});
    }
    const Rule spaced = grammar_.sequence({grammar_.repeat(grammar_.byte(bytes_in(" \n")), 0, 2), body});
    if (thinking == Thinking::Over) return spaced;
    const Rule thought = until(kThinkClose, spaced);
    return thinking == Thinking::Started
               ? thought
               : grammar_.choice({spaced, grammar_.sequence({markup(kThinkOpen), thought})});
  }

  /// Without a schema it is any text, in which a call must still be well formed.
  Rule answer(const Json* schema) {
    const Rule opening = syntax_ == CallSyntax::Harmony
                             ? markup(harmony::kChannel, "final", harmony::kMessage)
                             : grammar_.nothing();
    if (schema != nullptr)
      return grammar_.sequence(
          {opening, SchemaCompiler(grammar_, std::make_shared<Schema>(*schema, "response_format")).value()});
    if (has_tags()) return until(tags().open, calls(), /*may_end=*/true);
    if (syntax_ == CallSyntax::Harmony) return grammar_.sequence({opening, any_text()});
    return grammar_.sequence({grammar_.byte(byte_range(0x21, 0xFE).reset('{')), any_text()});
  }

  Rule opening_of_calls() { return has_tags() ? markup(tags().open) : grammar_.nothing(); }

  /// From after the first opening tag.
  Rule calls() {
    std::vector<Rule> forms;
    for (const Tool& tool : offer_.tools) {
      if (offer_.chosen.empty() || tool.name == offer_.chosen) forms.push_back(call(tool));
    }
    const Rule one = grammar_.choice(std::move(forms));
    if (!has_tags()) return one;
    const Rule between =
        syntax_ == CallSyntax::Dsml ? markup("\n") : markup("\n", tags().close, "\n", tags().open, "\n");
    const Rule more = grammar_.repeat(grammar_.sequence({between, one}), 0,
                                      offer_.allows_several ? Grammar::kUnlimited : 0);
    return grammar_.sequence({markup("\n"), one, more, markup("\n", tags().close)});
  }

  Rule call(const Tool& tool) {
    // Only a forced or a strict call is promised to meet its schema, so only then may the schema be refused.
    SchemaCompiler compiler(grammar_, offer_.must_call || tool.is_strict
                                          ? std::make_shared<Schema>(*tool.parameters, tool.parameters_field)
                                          : Schema::any());
    switch (syntax_) {
      case CallSyntax::TaggedXml:
        return grammar_.sequence({markup(kXmlFunction.open, tool.name, ">\n"), tagged_arguments(compiler),
                                  markup(kXmlFunction.close)});
      case CallSyntax::Dsml:
        return grammar_.sequence({markup(kDsmlFunction.open, tool.name, "\">\n"), tagged_arguments(compiler),
                                  markup(kDsmlFunction.close)});
      case CallSyntax::Harmony:
        return grammar_.sequence({markup(harmony::kChannel, "commentary to=", kHarmonyFunctions, tool.name,
                                         " ", harmony::kConstrain, "json", harmony::kMessage),
                                  compiler.arguments()});
      case CallSyntax::TaggedJson:
      case CallSyntax::BareJson:
        break;
    }
    const char* const key = syntax_ == CallSyntax::BareJson ? "parameters" : "arguments";
    return grammar_.sequence({grammar_.literal(fmt::format(R"({{"name": "{}", "{}": )", tool.name, key)),
                              compiler.arguments(), grammar_.literal("}")});
  }

  Rule tagged_arguments(SchemaCompiler& compiler) {
    const bool is_dsml = syntax_ == CallSyntax::Dsml;
    const Tags parameter = is_dsml ? kDsmlParameter : kXmlParameter;
    const auto argument = [&](Rule name, Rule value, bool is_bare) {
      const char* const dsml_kind = is_bare ? R"(" string="true">)" : R"(" string="false">)";
      return grammar_.sequence({markup(parameter.open), name, markup(is_dsml ? dsml_kind : ">\n"), value,
                                markup(is_dsml ? "" : "\n", parameter.close, "\n")});
    };
    return compiler.tagged_arguments({argument, grammar_.nothing(), ">", std::string(parameter.close)});
  }

  const GrammarVocabulary& vocabulary_;
  CallSyntax syntax_;
  const ToolOffer& offer_;
  Grammar grammar_;
};

std::unique_ptr<TokenFilter> reply_filter(const GrammarVocabulary& vocabulary, CallSyntax syntax,
                                          Thinking thinking, const ToolOffer& offer,
                                          const Json* answer_schema) {
  const bool limits_calls = !offer.tools.empty() && (offer.must_call || !offer.allows_several ||
                                                     std::ranges::any_of(offer.tools, &Tool::is_strict));
  if (answer_schema == nullptr && !limits_calls) return nullptr;
  const Budget budget = schema_budget();
  return ReplyGrammar(vocabulary, syntax, offer).filter(thinking, answer_schema);
}

}  // namespace

PreparedReply prepare_reply(const Dialect& dialect, const GrammarVocabulary& vocabulary,
                            std::span<const Token> prompt, const ReplyRules& rules) {
  return {dialect.reader(prompt, rules.offer, rules.continued),
          reply_filter(vocabulary, dialect.syntax(), dialect.thinking_after(prompt), rules.offer,
                       rules.answer_schema)};
}

}  // namespace trivet
