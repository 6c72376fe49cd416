#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "files/metadata.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {

namespace jinja {
class Dict;
class Value;
}  // namespace jinja

struct ChatOptions {
  /// End with the opening of the assistant's turn.
  bool add_generation_prompt = true;
  /// A JSON object of more variables, such as {"tools": [...], "enable_thinking": false}. May be empty.
  std::string variables;
};

/// Turns a conversation into a prompt, as transformers' `apply_chat_template` does.
/// One difference: a control token's spelling is that token only where the template wrote it.
class ChatTemplate {
 public:
  /// The model's own template, or nothing if it has none. Throws if it cannot be parsed.
  static std::optional<ChatTemplate> of(const Metadata& metadata);
  /// Another template for this model.
  ChatTemplate(std::string_view source, const Metadata& metadata);

  /// `messages` is a JSON list, whose objects may hold tool calls and whatever else the template reads.
  MarkedText render_json(std::string_view messages, const ChatOptions& options = {}) const;
  /// For a caller that has made the template's values itself.
  MarkedText render_values(const jinja::Value& messages, const jinja::Dict& variables,
                           bool add_generation_prompt) const;

 private:
  ChatTemplate(std::string_view source, std::string tool_source, const Metadata& metadata);

  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace trivet
