#include "chat/chat_format.h"

#include <utility>

#include "base/fail.h"
#include "chat/tools/tool_names.h"

namespace trivet {

ChatFormat::ChatFormat(const Tokenizer& tokenizer, const Metadata& metadata, const ImageFormat* images)
    : tokenizer_(tokenizer),
      template_(ChatTemplate::of(metadata)),
      dialect_(tokenizer, template_),
      vocabulary_(tokenizer) {
  if (template_) writer_.emplace(*template_, dialect_);
  if (images != nullptr) images_.emplace(tokenizer, *images);
}

PreparedChat ChatFormat::prepare(const ChatRequest& request) const {
  auto [prompt, replies, tiles] = prepare_replies(request, 1);
  return {std::move(prompt), std::move(replies.front().reader), std::move(replies.front().filter),
          std::move(tiles)};
}

PromptWithTiles ChatFormat::prepare_raw(const ChatRequest& request) const {
  History history = request.messages;
  const PromptImages images(images_, request, history);
  return images.encode(tokenizer_, MarkedText(history.front().content));
}

PreparedReplies ChatFormat::prepare_replies(const ChatRequest& request, size_t count) const {
  if (!writer_) fail("the model has no chat template; use /v1/completions, or an instruction-tuned model");
  if (request.messages.empty()) fail("a chat needs at least one message");
  check_chat_size(tokenizer_, request, dialect_.think_tags().close);

  const ToolNames names(request.offer.tools);
  ToolOffer offer = request.offer;
  offer.chosen = names.alias(offer.chosen);
  for (Tool& tool : offer.tools) tool.name = names.alias(tool.name);
  History history = request.messages;
  const PromptImages images(images_, request, history);
  for (Message& message : history) {
    if (message.role == Role::Tool) message.name = names.alias(message.name);
    for (PastCall& call : message.calls) call.name = names.alias(call.name);
  }

  std::vector<Tool> listed = offer.tools;
  std::erase_if(listed, [](const Tool& tool) { return tool.is_deferred; });
  PromptText text = writer_->write(std::move(history), listed, request);
  auto [prompt, tiles] = images.encode(tokenizer_, text.text);
  PreparedReplies prepared{.prompt = std::move(prompt), .tiles = std::move(tiles)};
  const ReplyRules rules{std::move(offer), request.answer_schema.get(), request.answer_schema_field,
                         std::move(text.continued)};
  // One budget covers the grammars of all the replies.
  const Budget budget = schema_budget();
  while (prepared.replies.size() < count) {
    PreparedReply reply = prepare_reply(dialect_, vocabulary_, prepared.prompt, rules);
    prepared.replies.push_back({names.restoring(std::move(reply.reader)), std::move(reply.filter)});
  }
  return prepared;
}

}  // namespace trivet
