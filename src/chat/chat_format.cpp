#include "chat/chat_format.h"

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "chat/call_parser.h"
#include "chat/conversation.h"
#include "chat/reply_grammar.h"
#include "format/tokenizer_keys.h"

namespace trivet {
namespace {

std::string template_sources(const Metadata& metadata) {
  return metadata.get_or<std::string>(tokenizer_keys::kChatTemplate, "") +
         metadata.get_or<std::string>(tokenizer_keys::kToolTemplate, "");
}

/// With the members that templates take for granted.
Json tools_for_template(const ToolOffer& offer) {
  Json tools = Json::array();
  for (const Tool& tool : offer.tools) {
    tools.push_back(
        {{"type", "function"},
         {"function",
          {{"name", tool.name}, {"description", tool.description}, {"parameters", *tool.parameters}}}});
  }
  return tools;
}

Json template_variables(const ChatRequest& request) {
  Json variables = Json::object();
  if (const std::string& effort = request.reasoning_effort; !effort.empty()) {
    variables["enable_thinking"] = effort != "none";
    variables["reasoning_effort"] = effort == "none" || effort == "minimal" ? "low" : effort;
  }
  if (!request.variables.empty()) variables.update(parse_json(request.variables));
  return variables;
}

}  // namespace

ChatFormat::ChatFormat(const Tokenizer& tokenizer, const Metadata& metadata)
    : tokenizer_(tokenizer),
      template_(ChatTemplate::of(metadata)),
      dialect_(Dialect::of(template_sources(metadata), tokenizer.has_harmony())),
      vocabulary_(tokenizer) {}

PreparedChat ChatFormat::prepare(const ChatRequest& request) const {
  if (!template_) fail("the model has no chat template; use /v1/completions, or an instruction-tuned model");
  ToolOffer offer = request.offer;
  const Json tools = tools_for_template(offer);
  Json variables = template_variables(request);
  if (dialect_.template_knows_tools && !tools.empty()) variables["tools"] = tools;

  PreparedChat chat;
  chat.prompt = template_->encode_json(
      tokenizer_, json_text(messages_for_template(request.messages, tools, dialect_)),
      {.add_generation_prompt = request.end != PromptEnd::Closed, .variables = json_text(variables)});
  const Thinking thinking = thinking_after(chat.prompt);
  chat.filter = reply_filter(vocabulary_, dialect_.syntax, thinking, offer, request.answer_schema.get());
  chat.reader = dialect_.syntax == CallSyntax::Harmony
                    ? harmony_reader(tokenizer_, chat.prompt)
                    : tag_reader(tokenizer_, dialect_, thinking, std::move(offer));
  return chat;
}

Thinking ChatFormat::thinking_after(std::span<const Token> prompt) const {
  constexpr size_t kLastTokens = 16;
  if (!dialect_.thinks) return Thinking::Over;
  std::string end;
  for (const Token token : prompt.last(std::min(prompt.size(), kLastTokens))) {
    end.append(tokenizer_.piece(token)).append(tokenizer_.control_spelling(token));
  }
  end.erase(end.find_last_not_of(kWhiteSpace) + 1);
  if (end.ends_with(kThinkOpen)) return Thinking::Started;
  return end.ends_with(kThinkClose) ? Thinking::Over : Thinking::MayStart;
}

}  // namespace trivet
