#include "chat/reply_grammar.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "chat/reading/reply_opening.h"

namespace trivet {
namespace {

/// The grammar of a whole reply: any reasoning, and then an answer or calls.
class ReplyGrammar {
 public:
  using Rule = Grammar::Rule;

  ReplyGrammar(const GrammarVocabulary& vocabulary, const CallSyntax& syntax, const OfferedTools& tools,
               std::shared_ptr<const Schema> answer_schema)
      : vocabulary_(vocabulary),
        syntax_(syntax),
        frame_(syntax.frame()),
        tools_(tools),
        answer_schema_(std::move(answer_schema)),
        rules_(vocabulary) {}

  /// With `is_in_answer`, the reply starts after some text of its answer, which the grammar does not see.
  std::unique_ptr<TokenFilter> filter(const ReplyOpening& opening, bool is_in_answer) && {
    const Rule root = frame_.messages != nullptr ? messages(is_in_answer)
                      : is_in_answer             ? body()
                                                 : after_reasoning(opening, body());
    return vocabulary_.filter(std::move(rules_), root);
  }

 private:
  using Grouping = CallFrame::Grouping;

  Rule after_reasoning(const ReplyOpening& opening, Rule body) {
    const Rule reasoning = rules_.sequence({rules_.text_up_to(opening.think.close), body});
    if (opening.thinking == Thinking::Started) return reasoning;
    if (opening.thinking == Thinking::Over || !opening.model_thinks) return body;
    return rules_.choice({body, rules_.sequence({lead(), rules_.marker(opening.think.open), reasoning})});
  }

  Rule body() {
    std::vector<Rule> forms;
    if (!tools_.offer().must_call) forms.push_back(answer());
    if (!tools_.offer().tools.empty()) {
      const bool may_follow_text = !tools_.offer().must_call && !answer_schema_ && !frame_.block_open.empty();
      forms.push_back(rules_.sequence({may_follow_text ? answer() : rules_.nothing(), calls()}));
    }
    return rules_.sequence({lead(), rules_.choice(std::move(forms))});
  }

  /// The white space that models put after a tag, and SentencePiece before a word.
  Rule lead() { return rules_.sequence({rules_.gap(), optional_space()}); }
  Rule optional_space() { return rules_.optional(rules_.literal(" ")); }

  /// Without a schema, it is any text that cannot be taken for a call.
  Rule answer() {
    if (answer_schema_) return SchemaCompiler(rules_, answer_schema_).value();
    if (frame_.messages != nullptr) return rules_.text_without(frame_.messages->ends.front());
    if (!frame_.block_open.empty()) return rules_.text_without(without_space(frame_.block_open));
    const Rule first = rules_.byte(byte_range(0x21, 0xFE).reset('{'));
    return rules_.sequence({rules_.repeat(rules_.byte(bytes_in(kWhiteSpace)), 0), first, rules_.any_text()});
  }

  Rule calls() {
    std::vector<Rule> forms;
    for (const Tool* tool : callable_tools()) forms.push_back(call(*tool));
    const Rule one = rules_.choice(std::move(forms));
    const Rule between = frame_.grouping == Grouping::List ? rules_.punctuation(",") : rules_.gap();
    const Rule all = frame_.grouping == Grouping::BlockPerCall ? several(block(one), between)
                                                               : block(several(one, between));
    return rules_.sequence({all, rules_.gap()});
  }

  std::vector<const Tool*> callable_tools() const {
    std::vector<const Tool*> callable;
    for (const Tool& tool : tools_.offer().tools) {
      if (tools_.offer().chosen.empty() || tool.name == tools_.offer().chosen) callable.push_back(&tool);
    }
    return callable;
  }

  /// Only a forced or strict call must meet its schema, so only then can an unsupported schema be an error.
  Rule call(const Tool& tool) {
    SchemaCompiler schema(rules_, tools_.is_enforced(tool.name) ? tools_.schema(tool.name) : Schema::any());
    return syntax_.grammar(rules_, tool.name, schema);
  }

  Rule several(Rule one, Rule between) {
    if (!tools_.offer().allows_several || frame_.grouping == Grouping::WholeReply) return one;
    return rules_.sequence({one, rules_.repeat(rules_.sequence({between, one}), 0)});
  }

  Rule block(Rule inside) {
    if (frame_.block_open.empty()) return inside;
    if (frame_.grouping == Grouping::List)
      inside = rules_.sequence({rules_.punctuation("["), inside, rules_.white_space(), rules_.literal("]")});
    return rules_.sequence({rules_.marker(without_space(frame_.block_open)), lead(), inside, rules_.gap(),
                            rules_.tag(without_space(frame_.block_close))});
  }

  Rule messages(bool is_in_answer) {
    const MessageFormat& format = *frame_.messages;
    const auto header = [&](std::string_view text) {
      return rules_.markup(std::string(text).append(harmony::kMessage));
    };
    const Rule next_message =
        rules_.markup(fmt::format("{}{}{}", format.ends.front(), harmony::kStart, harmony::kRole));
    std::vector<Rule> call_forms;
    for (const Tool* tool : callable_tools()) {
      std::vector<Rule> headers;
      for (const std::string_view form : format.call_headers)
        headers.push_back(header(fmt::format(fmt::runtime(form), tool->name)));
      call_forms.push_back(rules_.sequence({rules_.choice(std::move(headers)), block(call(*tool))}));
    }
    const Rule all_calls = several(rules_.choice(std::move(call_forms)), next_message);
    const Rule text = tools_.offer().must_call ? rules_.choice({}) : answer();
    if (is_in_answer && tools_.offer().tools.empty()) return text;
    if (is_in_answer) return rules_.choice({text, rules_.sequence({next_message, all_calls})});
    const Rule reasoning = rules_.sequence(
        {header(format.reasoning_header), rules_.text_without(format.ends.front()), next_message});
    std::vector<Rule> forms;
    if (!tools_.offer().must_call) forms.push_back(rules_.sequence({header(format.answer_header), text}));
    if (!tools_.offer().tools.empty()) forms.push_back(all_calls);
    return rules_.sequence({rules_.optional(reasoning), rules_.choice(std::move(forms))});
  }

  const GrammarVocabulary& vocabulary_;
  const CallSyntax& syntax_;
  const CallFrame& frame_;
  const OfferedTools& tools_;
  std::shared_ptr<const Schema> answer_schema_;
  MarkupGrammar rules_;
};

/// Moves the filter past a text, if it allows all of it.
bool follows(TokenFilter& filter, const Tokenizer& tokenizer, std::string_view text) {
  for (const Token token : tokenizer.encode(text, {.add_bos = false})) {
    if (tokenizer.ends_reply(token) || !filter.allows(token)) return false;
    filter.accept(token);
  }
  return true;
}

}  // namespace

PreparedReply prepare_reply(const Dialect& dialect, const GrammarVocabulary& vocabulary,
                            std::span<const Token> prompt, const ReplyRules& rules) {
  const ToolOffer& offer = rules.offer;
  const auto tools = std::make_shared<const OfferedTools>(offer);
  const ReplyOpening opening = dialect.opening(prompt, rules.continued);
  const bool limits_calls = !offer.tools.empty() && (offer.must_call || !offer.allows_several ||
                                                     std::ranges::any_of(offer.tools, &Tool::is_strict));
  if (rules.answer_schema == nullptr && !limits_calls)
    return {dialect.reader(opening, {&dialect.syntax(), tools}), nullptr};

  const Budget budget = schema_budget();
  std::shared_ptr<const Schema> answer_schema;
  if (rules.answer_schema != nullptr && !offer.must_call)
    answer_schema = std::make_shared<const Schema>(*rules.answer_schema, rules.answer_schema_field);
  const auto make_filter = [&](bool is_in_answer) {
    return ReplyGrammar(vocabulary, dialect.syntax(), *tools, answer_schema).filter(opening, is_in_answer);
  };
  // A continued message is either the start of the constrained answer, or free text before it.
  std::unique_ptr<TokenFilter> filter = make_filter(false);
  const bool is_in_answer = !follows(*filter, dialect.tokenizer(), opening.text);
  if (is_in_answer) filter = make_filter(true);
  return {
      dialect.reader(opening, {&dialect.syntax(), tools, /*is_exact=*/true, answer_schema && !is_in_answer}),
      std::move(filter)};
}

}  // namespace trivet
