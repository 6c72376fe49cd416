#include "chat/prompt/chat_template.h"

#include <utility>

#include "base/fail.h"
#include "files/vocabulary/keys.h"
#include "text/jinja/evaluator.h"
#include "text/jinja/globals.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/parser.h"
#include "text/tokenizer/vocabulary.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;
using jinja::Dict;
using jinja::Value;

jinja::Block parse_template(std::string_view source) {
  try {
    return jinja::parse(source);
  } catch (const Error& error) {
    fail("cannot read the chat template: {}", error.what());
  }
}

/// The variables that transformers gives every template.
Dict standard_variables(const Metadata& metadata) {
  Dict variables;
  // Templates add these to strings, also in a model whose vocabulary has none.
  for (const char* name : {"bos_token", "eos_token"}) variables.set(name, Value(""));
  for (const auto& [name, key] : {std::pair{"bos_token", keys::kBos},
                                  {"eos_token", keys::kEos},
                                  {"unk_token", keys::kUnknown},
                                  {"pad_token", keys::kPadding}}) {
    const std::optional<Token> token = named_token(metadata, key);
    if (token) variables.set(name, Value(metadata.get<std::vector<std::string>>(keys::kTokens)[*token]));
  }
  variables.set("tools", Value::none());
  variables.set("documents", Value::none());
  return variables;
}

Value messages_value(std::string_view json) {
  try {
    return jinja::from_json(json).list();
  } catch (const Error& error) {
    fail("the messages must be a JSON list: {}", error.what());
  }
}

Dict extra_variables(std::string_view json) {
  try {
    return json.empty() ? Dict() : jinja::from_json(json).dict();
  } catch (const Error& error) {
    fail("the chat template's variables must be a JSON object: {}", error.what());
  }
}

}  // namespace

struct ChatTemplate::Parts {
  jinja::Block statements;
  Dict variables;
  /// Some models keep a second template for chats with tools. It is parsed only for those.
  std::string tool_source;

  MarkedText render(const Value& messages, const Dict& more_variables, bool add_generation_prompt) const {
    Dict all = variables;
    for (const auto& [name, value] : more_variables) all.set(name, value);
    all.set("messages", messages);
    all.set("add_generation_prompt", add_generation_prompt);
    const bool uses_tools = !tool_source.empty() && all.find("tools")->is_true();
    const jinja::Block tool_statements = uses_tools ? parse_template(tool_source) : jinja::Block();
    try {
      return jinja::Evaluator::render(uses_tools ? tool_statements : statements, all);
    } catch (const jinja::Refusal& refusal) {
      fail("the chat template refuses this conversation: {}", refusal.what());
    } catch (const Error& error) {
      fail("the chat template failed at {}", error.what());
    }
  }
};

std::optional<ChatTemplate> ChatTemplate::of(const Metadata& metadata) {
  const auto source = metadata.get_or<std::string>(keys::kChatTemplate, "");
  if (source.find_first_not_of(" \t\r\n") == std::string::npos) return std::nullopt;
  return ChatTemplate(source, metadata.get_or<std::string>(keys::kToolTemplate, ""), metadata);
}

ChatTemplate::ChatTemplate(std::string_view source, const Metadata& metadata)
    : ChatTemplate(source, "", metadata) {}

ChatTemplate::ChatTemplate(std::string_view source, std::string tool_source, const Metadata& metadata)
    : parts_(std::make_shared<Parts>(
          Parts{parse_template(source), standard_variables(metadata), std::move(tool_source)})) {}

MarkedText ChatTemplate::render_json(std::string_view messages, const ChatOptions& options) const {
  return render_values(messages_value(messages), extra_variables(options.variables),
                       options.add_generation_prompt);
}

MarkedText ChatTemplate::render_values(const Value& messages, const Dict& variables,
                                       bool add_generation_prompt) const {
  return parts_->render(messages, variables, add_generation_prompt);
}

}  // namespace trivet
