// A chat request, independent of any protocol.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "chat/tools/tools.h"

namespace trivet {

enum class Role : uint8_t { System, User, Assistant, Tool };

/// A tool call that the assistant made earlier in the conversation.
struct PastCall {
  /// Pairs the call with its result. May be empty.
  std::string id;
  std::string name;
  /// Meant to be a JSON object, but any text will do.
  std::string arguments;
};

/// Stands for an image in Message::content, on a line of its own. UTF-8 has no such byte.
inline constexpr char kImageMark = '\xFF';

struct MessageImage {
  /// As the client gave it: a data URL, bare Base64, or a link.
  std::string url;
  /// What the client's protocol calls such a part.
  std::string type = "image";
  /// If the user has just attached it, its path in the request. A model that cannot see refuses such an
  /// image, and reads a note in place of any other.
  std::string new_field;
};

struct Message {
  Role role = Role::User;
  std::string content;
  /// The participant's name, or that of the tool that gave a result. May be empty.
  std::string name;
  /// These two are set only in an assistant message.
  std::string reasoning;
  std::vector<PastCall> calls;
  /// For a tool's result: the `id` of the call that it answers. May be empty.
  std::string call_id;
  /// One for each kImageMark, in order.
  std::vector<MessageImage> images;
};

enum class PromptEnd : uint8_t {
  ContinueLast,  ///< within the last message if that is the assistant's and has no calls; otherwise as
                 ///< NewReply
  NewReply,      ///< with the opening of a new assistant turn
  Closed,        ///< after the last message, with no turn open
};

struct ChatRequest {
  /// At least one, in any order of roles: ChatFormat adapts them to the model's template.
  std::vector<Message> messages;
  ToolOffer offer;
  /// The JSON schema that the answer must meet, or null.
  std::shared_ptr<const Json> answer_schema;
  /// What errors call that schema: its path in the client's request.
  std::string answer_schema_field;
  /// Such as "none", "low" or "high". Empty leaves it to the template.
  std::string reasoning_effort;
  /// More variables for the template, as a JSON object. May be empty.
  std::string variables;
  PromptEnd end = PromptEnd::ContinueLast;
  /// A longer prompt is refused, without being tokenized whole.
  size_t max_prompt_tokens = SIZE_MAX;
  /// Gives the file that an image's link names, or throws. If it is empty, links are refused.
  std::function<std::string(const std::string& url)> fetch_image;
};

}  // namespace trivet
