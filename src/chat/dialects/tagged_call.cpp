// Each argument has tags of its own, and a string is written as it is:
// <function=f><parameter=key>text</parameter></function>
#include <nlohmann/json.hpp>
#include <utility>

#include "chat/dialects/registry.h"
#include "chat/dialects/tagged_parser.h"

namespace trivet {
namespace {

Grammar::Rule maybe_in_cdata(MarkupGrammar& rules, Grammar::Rule text) {
  return rules.choice({text, rules.sequence({rules.marker(kCdataOpen), text, rules.marker(kCdataClose)})});
}

class TaggedCall final : public CallSyntax {
 public:
  explicit TaggedCall(const ArgumentTags& tags) : CallSyntax(tags.frame), tags_(tags) {}

  /// Examples have names such as "<function-name>", which no call has.
  bool is_at_example(Cursor& in) const override {
    constexpr size_t kLongestName = 64;
    if (!in.expect(frame().call_open)) return false;
    for (size_t i = 0; i < kLongestName && !in.is_at(frame().block_close) && !in.is_at_end();
         ++i, in.advance()) {
      if (in.is_at(tags_.key_open)) return true;
    }
    return false;
  }

  std::unique_ptr<CallParser> parser(const CallContext& context) const override {
    return tagged_call_parser(context, tags_);
  }

  Grammar::Rule grammar(MarkupGrammar& rules, const std::string& name,
                        SchemaCompiler& schema) const override {
    const Grammar::Rule any_text = any_string(rules);
    const Grammar::Rule padding = rules.literal(tags_.is_padded ? "\n" : "");
    const Grammar::Rule key_open = rules.sequence({rules.gap(), rules.tag(tags_.key_open)});
    const Grammar::Rule key_close = rules.tag(tags_.key_close);
    const Grammar::Rule text_open = rules.tag(value_open(true));
    const Grammar::Rule json_open = rules.tag(value_open(false));
    const Grammar::Rule close = rules.marker(tags_.value_close);
    const auto argument = [&](Grammar::Rule key, Grammar::Rule value, bool is_bare) {
      const Grammar::Rule written = is_bare && tags_.has_cdata ? maybe_in_cdata(rules, value) : value;
      return rules.sequence({key_open, key, key_close, is_bare ? text_open : json_open, padding, written,
                             value == any_text ? rules.nothing() : padding, close});
    };
    const Grammar::Rule arguments = schema.tagged_arguments({.argument = argument,
                                                             .separator = rules.nothing(),
                                                             .name_end = std::string(tags_.key_close),
                                                             .text_end = std::string(tags_.value_close),
                                                             .any_text = any_text});
    const Grammar::Rule end = frame().call_close.empty() ? rules.nothing() : rules.gap();
    return rules.sequence({rules.tag(frame().call_open), rules.literal(name), rules.tag(tags_.name_close),
                           arguments, end, rules.tag(frame().call_close)});
  }

  std::string write_call(const std::string& name, const Json& arguments) const override {
    const std::string_view padding = tags_.is_padded ? "\n" : "";
    std::string text = std::string(frame().call_open).append(name).append(tags_.name_close);
    for (const auto& item : arguments.items()) {
      const Json& value = item.value();
      text.append("\n").append(tags_.key_open).append(item.key()).append(tags_.key_close);
      text.append(value_open(value.is_string())).append(padding);
      text.append(value.is_string() ? value.get<std::string>() : verbatim_json_text(value));
      text.append(padding).append(tags_.value_close);
    }
    return text.append("\n").append(frame().call_close);
  }

 private:
  std::string_view value_open(bool is_string) const {
    return is_string || tags_.json_value_open.empty() ? tags_.value_open : tags_.json_value_open;
  }

  /// Any string value. It may contain its own closing tag, as long as no other tag follows that.
  Grammar::Rule any_string(MarkupGrammar& rules) const {
    const Grammar::Rule no_tag = rules.byte(byte_range(0, 0xFE) & ~bytes_in("<\n"));
    const Grammar::Rule goes_on =
        rules.choice({rules.sequence({rules.gap(), no_tag}), rules.literal("\n\n\n")});
    return rules.sequence({rules.repeat(rules.sequence({rules.text_up_to(tags_.value_close), goes_on}), 0),
                           rules.text_without(tags_.value_close)});
  }

  ArgumentTags tags_;
};

}  // namespace

void add_tagged_calls(CallSyntaxes& all) {
  using enum CallFrame::Grouping;
  static const MessageFormat kMuse{.ends = {"<|eom|>", "<|eot|>"},
                                   .reasoning_header = " to=self",
                                   .answer_header = " to=user",
                                   .call_headers = {" to={}"}};
  const auto add = [&](const CallFrame& frame, ArgumentTags tags) {
    tags.frame = frame;
    all.push_back(std::make_unique<TaggedCall>(tags));
  };
  const ArgumentTags xml{
      .name_close = ">", .key_open = "<parameter=", .key_close = ">", .value_close = "</parameter>"};
  ArgumentTags padded_xml = xml;
  padded_xml.is_padded = true;
  const ArgumentTags dsml{.name_close = "\">",
                          .key_open = "<｜DSML｜parameter name=\"",
                          .key_close = "\"",
                          .value_close = "</｜DSML｜parameter>",
                          .value_open = " string=\"true\">",
                          .json_value_open = " string=\"false\">"};

  // Qwen3-Coder, Qwen3.5 and later, Nemotron 3
  add({BlockPerCall, "<tool_call>\n", "\n</tool_call>", "<function=", "</function>"}, padded_xml);
  // Seed-OSS
  add({BlockPerCall, "<seed:tool_call>\n", "\n</seed:tool_call>", "<function=", "</function>"}, xml);
  // GLM, Ling, Laguna
  add({BlockPerCall, "<tool_call>", "</tool_call>"}, {.key_open = "<arg_key>",
                                                      .key_close = "</arg_key>",
                                                      .value_close = "</arg_value>",
                                                      .value_open = "\n<arg_value>"});
  // DeepSeek-V4 and V3.2
  add({OneBlock, "<｜DSML｜tool_calls>\n", "\n</｜DSML｜tool_calls>", "<｜DSML｜invoke name=\"",
       "</｜DSML｜invoke>"},
      dsml);
  add({OneBlock, "<｜DSML｜function_calls>\n", "\n</｜DSML｜function_calls>", "<｜DSML｜invoke name=\"",
       "</｜DSML｜invoke>"},
      dsml);
  // MiniMax-M2
  add({OneBlock, "<minimax:tool_call>\n", "\n</minimax:tool_call>", "<invoke name=\"", "</invoke>"},
      {.name_close = "\">",
       .key_open = "<parameter name=\"",
       .key_close = "\">",
       .value_close = "</parameter>"});
  // MiniCPM5
  add({BlockPerCall, "<function name=\"", "</function>"}, {.name_close = "\">",
                                                           .key_open = "<param name=\"",
                                                           .key_close = "\">",
                                                           .value_close = "</param>",
                                                           .has_cdata = true});
  // Muse
  add({OneBlock, "<atem:function_calls>\n", "\n</atem:function_calls>", "<atem:invoke name=\"",
       "</atem:invoke>", &kMuse},
      {.name_close = "\">",
       .key_open = "<atem:parameter name=\"",
       .key_close = "\">",
       .value_close = "</atem:parameter>"});
  // Hy3
  add({OneBlock, "<tool_calls:opensource>\n", "\n</tool_calls:opensource>", "<tool_call:opensource>",
       "</tool_call:opensource>"},
      {.name_close = "<tool_sep:opensource>",
       .key_open = "<arg_key:opensource>",
       .key_close = "</arg_key:opensource>",
       .value_close = "</arg_value:opensource>",
       .value_open = "\n<arg_value:opensource>"});
  // K2 Horizon
  add({OneBlock, "<ifm|tool_calls>\n", "\n</ifm|tool_calls>", "<ifm|tool_call>", "</ifm|tool_call>"},
      {.key_open = "<ifm|arg_key>",
       .key_close = "</ifm|arg_key>",
       .value_close = "</ifm|arg_value>",
       .value_open = "\n<ifm|arg_value>"});
}

}  // namespace trivet
