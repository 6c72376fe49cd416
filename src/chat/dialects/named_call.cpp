#include "chat/dialects/named_call.h"

#include <utility>

#include "chat/dialects/registry.h"

namespace trivet {
namespace {

/// Consumes everything before a call's arguments, and returns the name. With `is_lenient`, the tag after the
/// name may be missing.
std::optional<std::string_view> take_call_name(Cursor& in, const CallFrame& frame,
                                               const NamedCall::Parts& parts, bool is_lenient) {
  if (!in.expect(frame.call_open)) return std::nullopt;
  return in.take_name([&] {
    in.skip(parts.optional_id);
    if (in.skip(parts.name_close)) return true;
    return (is_lenient || parts.name_close.empty()) &&
           is_among(in.peek_past_space(), parts.notation.takes_keywords ? "{(" : "{");
  });
}

class NamedCallParser final : public CallParser {
 public:
  NamedCallParser(const CallContext& context, const CallFrame& frame, const NamedCall::Parts& parts)
      : CallParser(context), frame_(frame), parts_(parts), literal_(parts.notation) {}

  Parsing step(Cursor& in) override { return (this->*step_)(in); }
  bool is_in_string() const override { return literal_.is_in_string(); }

 private:
  Parsing read_name(Cursor& in) {
    const std::optional<std::string_view> written =
        context_.recipient.empty() ? take_call_name(in, frame_, parts_, !context_.is_exact)
                                   : context_.recipient;
    const int first = in.peek_past_space();
    const bool has_none = in.is_at(frame_.call_close) || (first == Cursor::kEnd && !in.was_cut_short());
    if (!written || in.is_starved() || !set_name(*written)) return Parsing::Malformed;
    is_streaming_ = is_among(first, "{(");
    needs_schema_ = has_none;
    if (has_none) arguments_ = "{";
    step_ = has_none ? &NamedCallParser::read_close : &NamedCallParser::read_arguments;
    return Parsing::Going;
  }

  Parsing read_arguments(Cursor& in) {
    const Parsing progress = literal_.step(in, is_streaming_ ? arguments_ : other_value_);
    if (progress != Parsing::Done) return progress;
    if (is_streaming_) arguments_.pop_back();
    step_ = &NamedCallParser::read_close;
    return is_streaming_ || set_arguments(std::move(other_value_)) ? Parsing::Going : Parsing::Malformed;
  }

  /// If the closing tag is missing, the text after the call decides whether it is accepted.
  Parsing read_close(Cursor& in) {
    if (!context_.is_exact) in.skip_repeated("}");
    const bool is_closed = in.skip_repeated(frame_.call_close) || frame_.call_close.empty();
    return is_closed || !context_.is_exact ? Parsing::Done : Parsing::Malformed;
  }

  const CallFrame& frame_;
  const NamedCall::Parts& parts_;
  Parsing (NamedCallParser::*step_)(Cursor&) = &NamedCallParser::read_name;
  LiteralReader literal_;
  /// Whether the value is the object of arguments, and not a string that may hold it.
  bool is_streaming_ = false;
  std::string other_value_;
};

}  // namespace

bool NamedCall::is_at_example(Cursor& in) const {
  in.skip("[");
  return take_call_name(in, frame(), parts_, /*is_lenient=*/false) && is_among(in.peek_past_space(), "{(");
}

std::unique_ptr<CallParser> NamedCall::parser(const CallContext& context) const {
  return std::make_unique<NamedCallParser>(context, frame(), parts_);
}

Grammar::Rule NamedCall::grammar(MarkupGrammar& rules, const std::string& name,
                                 SchemaCompiler& schema) const {
  return rules.sequence({rules.tag(frame().call_open), rules.literal(name),
                         rules.optional(rules.tag(parts_.optional_id)), rules.tag(parts_.name_close),
                         arguments_grammar(rules, schema), rules.tag(frame().call_close)});
}

std::string NamedCall::write_call(const std::string& name, const Json& arguments) const {
  return spelled(frame().call_open) + name + spelled(parts_.name_close) + write_arguments(arguments) +
         spelled(frame().call_close);
}

void add_named_calls(CallSyntaxes& all) {
  using enum CallFrame::Grouping;
  const auto add = [&](const CallFrame& frame, const NamedCall::Parts& parts) {
    all.push_back(std::make_unique<NamedCall>(frame, parts));
  };
  // Mistral since Small 3.2
  add({BlockPerCall, "[TOOL_CALLS]"}, {"[ARGS]", "[CALL_ID]*"});
  // DeepSeek-V3 and R1
  add({OneBlock, "<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>",
       "<｜tool▁call▁begin｜>function<｜tool▁sep｜>", "\n```\n<｜tool▁call▁end｜>"},
      {"\n```json\n"});
  // DeepSeek-V3.1
  add({OneBlock, "<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>", "<｜tool▁call▁begin｜>",
       "<｜tool▁call▁end｜>"},
      {"<｜tool▁sep｜>"});
  // Kimi K2
  add({OneBlock, "<|tool_calls_section_begin|>", "<|tool_calls_section_end|>",
       "<|tool_call_begin|>functions.", "<|tool_call_end|>"},
      {":*<|tool_call_argument_begin|>"});
  // Functionary 3.1, and Llama 3.1's custom tools
  add({BlockPerCall, "<function=", "</function>"}, {">"});
  // Solar Open
  add({OneBlock, "<|tool_calls|>", "", "<|tool_call:begin|>*<|tool_call:name|>", "<|tool_call:end|>"},
      {"<|tool_call:args|>"});
  // Apertus
  add({List, "<|tools_prefix|>", "<|tools_suffix|>", "{\"", "}"}, {"\": "});
}

}  // namespace trivet
