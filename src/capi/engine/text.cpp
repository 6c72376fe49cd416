#include <cstdlib>
#include <cstring>
#include <new>
#include <nlohmann/json.hpp>
#include <string_view>
#include <vector>

#include "capi/engine/arguments.h"
#include "capi/engine/model.h"
#include "text/json/json.h"
#include "text/strings/utf8_stream.h"

namespace trivet::api {
namespace {

/// Copies the values into memory that `trivet_free` releases, with a zero after them.
template <class T>
const T* hand_over(std::span<const T> values) {
  auto* copy = static_cast<T*>(std::calloc(values.size() + 1, sizeof(T)));
  if (copy == nullptr) throw std::bad_alloc();
  std::ranges::copy(values, copy);
  return copy;
}

trivet_tokens hand_over_tokens(std::span<const Token> tokens) { return {hand_over(tokens), tokens.size()}; }

Role read_role(std::string_view name) {
  if (name == "system" || name == "developer") return Role::System;
  if (name == "user") return Role::User;
  if (name == "assistant") return Role::Assistant;
  if (name == "tool") return Role::Tool;
  refuse(TRIVET_BAD_VALUE, "the role '{}' is not system, user or assistant", name);
}

std::vector<Message> read_messages(std::span<const trivet_message> given) {
  std::vector<Message> messages;
  for (const auto& [role, content] : given) {
    if (role == nullptr || content == nullptr)
      refuse(TRIVET_BAD_VALUE, "the role or the content of message {} is NULL", messages.size());
    messages.push_back({.role = read_role(role), .content = content});
  }
  return messages;
}

}  // namespace
}  // namespace trivet::api

using namespace trivet;
using namespace trivet::api;

void trivet_free(const void* data) { std::free(const_cast<void*>(data)); }

trivet_status trivet_tokenize(const trivet_model* model, const char* text, size_t bytes, uint32_t flags,
                              trivet_tokens* tokens) {
  return call("tokenize", [&] {
    required(tokens, "tokens") = {};
    const Tokenizer& tokenizer = required(model, "model").tokenizer;
    const std::string_view view(array(text, bytes, "text").data(), bytes);
    in_range(flags, 0, TRIVET_NO_BOS | TRIVET_PARSE_SPECIAL, "flags");
    const EncodeOptions options{.add_bos = (flags & TRIVET_NO_BOS) == 0,
                                .parse_special = (flags & TRIVET_PARSE_SPECIAL) != 0};
    *tokens = hand_over_tokens(failing_as(TRIVET_BAD_VALUE, [&] { return tokenizer.encode(view, options); }));
  });
}

trivet_status trivet_detokenize(const trivet_model* model, const int32_t* ids, size_t count,
                                trivet_text* text) {
  return call("detokenize", [&] {
    required(text, "text") = {};
    const Tokenizer& tokenizer = required(model, "model").tokenizer;
    const std::span<const Token> tokens = array(ids, count, "ids");
    Utf8Stream characters;
    std::string whole =
        characters.push(failing_as(TRIVET_BAD_VALUE, [&] { return tokenizer.decode(tokens); }));
    whole += characters.flush();
    *text = {hand_over<char>(whole), whole.size()};
  });
}

trivet_status trivet_chat_prompt(const trivet_model* model, const trivet_message* messages, size_t count,
                                 const char* variables, trivet_tokens* prompt) {
  return call("chat_prompt", [&] {
    required(prompt, "prompt") = {};
    const trivet_model& loaded = required(model, "model");
    ChatRequest request;
    request.messages = read_messages(array(messages, count, "messages"));
    request.variables = variables != nullptr ? variables : "";
    if (!request.variables.empty() && !try_to_parse_json(request.variables).is_object())
      refuse(TRIVET_BAD_VALUE, "variables is not a JSON object");
    request.end = PromptEnd::NewReply;
    const ChatFormat& format = loaded.chat_format();
    if (!format.has_template())
      refuse(TRIVET_BAD_VALUE, "the model has no chat template; make a prompt with trivet_tokenize");
    *prompt = hand_over_tokens(failing_as(TRIVET_BAD_VALUE, [&] { return format.prepare(request).prompt; }));
  });
}
