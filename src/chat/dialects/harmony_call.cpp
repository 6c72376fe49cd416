// gpt-oss: a call is a message to the tool, and its text is the arguments. See chat/dialects/harmony.h.
#include <set>

#include "chat/dialects/named_call.h"
#include "chat/dialects/registry.h"

namespace trivet {
namespace {

/// The tool's name is in the message's header, so the call itself is only the arguments.
class HarmonyCall final : public NamedCall {
 public:
  using NamedCall::NamedCall;

  bool is_implied_by(const Tokenizer& tokenizer) const override {
    std::set<std::string_view> missing(harmony::kMarkers.begin(), harmony::kMarkers.end());
    for (Token token = 0; token < tokenizer.size(); ++token) missing.erase(tokenizer.control_spelling(token));
    return missing.empty();
  }

  Grammar::Rule grammar(MarkupGrammar& /*rules*/, const std::string& /*name*/,
                        SchemaCompiler& schema) const override {
    return schema.arguments();
  }
};

}  // namespace

void add_harmony_call(CallSyntaxes& all) {
  static const MessageFormat kHarmony{
      .ends = {harmony::kEnd, harmony::kCall, harmony::kReturn},
      .header_markers = {harmony::kChannel, harmony::kConstrain},
      .reasoning_header = "<|channel|>analysis",
      .answer_header = "<|channel|>final",
      .call_headers = {"<|channel|>commentary to=functions.{} <|constrain|>json",
                       " to=functions.{}<|channel|>commentary <|constrain|>json",
                       " to=functions.{}<|channel|>commentary json"}};
  all.push_back(std::make_unique<HarmonyCall>(
      CallFrame{.grouping = CallFrame::Grouping::WholeReply, .messages = &kHarmony}, NamedCall::Parts{}));
}

}  // namespace trivet
