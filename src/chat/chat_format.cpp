#include "chat/chat_format.h"

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "chat/conversation.h"
#include "chat/reply_grammar.h"

namespace trivet {
namespace {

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
      dialect_(tokenizer, template_),
      vocabulary_(tokenizer) {}

PreparedChat ChatFormat::prepare(const ChatRequest& request) const {
  if (!template_) fail("the model has no chat template; use /v1/completions, or an instruction-tuned model");
  ToolOffer offer = request.offer;
  const Json tools = tools_for_template(offer);
  Json variables = template_variables(request);
  if (dialect_.lists_tools() && !tools.empty()) variables["tools"] = tools;

  PreparedChat chat;
  chat.prompt = template_->encode_json(
      tokenizer_, json_text(messages_for_template(request.messages, tools, dialect_)),
      {.add_generation_prompt = request.end != PromptEnd::Closed, .variables = json_text(variables)});
  PreparedReply reply =
      prepare_reply(dialect_, vocabulary_, chat.prompt,
                    {std::move(offer), request.answer_schema.get(), request.answer_schema_field});
  chat.reader = std::move(reply.reader);
  chat.filter = std::move(reply.filter);
  return chat;
}

}  // namespace trivet
