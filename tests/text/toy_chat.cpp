#include "text/toy_chat.h"

#include <nlohmann/json.hpp>
#include <ostream>

#include "format/tokenizer_keys.h"
#include "server/protocols/openai_chat_request.h"
#include "text/client_json.h"
#include "text/harmony.h"
#include "text/toy_vocabulary.h"
#include "text/utf8.h"

namespace trivet {
namespace {

constexpr const char* kStrictTurns = R"(
{%- for message in messages %}
  {%- if message.role not in ['system', 'user', 'assistant', 'tool'] or message.content is not string
      or (message.role == 'system' and not loop.first)
      or (message.role == 'user' and not loop.first and loop.previtem.role == 'user') %}
    {{- raise_exception('out of order') }}
  {%- endif %}
  {{- message.role + ':' + message.content }}
  {%- for call in message.tool_calls %}
    {%- for key, value in call.function.arguments | items %}[{{ call.function.name }} {{ key }}={{ value }}]{% endfor %}
  {%- endfor %}
  {{- '\n' }}
{%- endfor %})";

struct FamilyMarks {
  /// What the family's real template is known by.
  std::string signs;
  std::string opening;
  std::vector<std::string> controls;
};

FamilyMarks marks_of(Family family) {
  switch (family) {
    case Family::Qwen3:
      return {"tools <tool_call> <think>"};
    case Family::Qwen35:
      return {"<tool_call> <function=", "{{ '<think>\\n' }}"};
    case Family::Llama3:
      return {"ipython parameters", "", {"<|python_tag|>"}};
    case Family::GptOss:
      return {"", "<|start|>assistant", {harmony::kMarkers.begin(), harmony::kMarkers.end()}};
    case Family::DeepSeek4:
      return {"DSML tool_calls>", "<think>", {"｜DSML｜", "<think>", "</think>"}};
    case Family::WithoutTools:
      break;
  }
  return {};
}

std::string byte_level_spelling(std::string_view bytes) {
  std::string spelling;
  for (const unsigned char byte : bytes) {
    const int code = byte <= 32                   ? 256 + byte
                     : byte >= 127 && byte <= 160 ? 162 + byte
                     : byte == 173                ? 323
                                                  : byte;
    append_utf8(code, spelling);
  }
  return spelling;
}

}  // namespace

Metadata toy_chat_model(Family family, std::span<const std::string> words) {
  const FamilyMarks marks = marks_of(family);
  Metadata metadata = toy_byte_level("qwen2");
  auto tokens = metadata.get<std::vector<std::string>>(tokenizer_keys::kTokens);
  auto types = metadata.get<std::vector<int64_t>>(tokenizer_keys::kTypes);
  tokens[kToyThink] = "<unused>";
  tokens.insert(tokens.end(), marks.controls.begin(), marks.controls.end());
  types.resize(tokens.size(), static_cast<int64_t>(TokenType::Control));
  for (const std::string& word : words) tokens.push_back(byte_level_spelling(word));
  types.resize(tokens.size(), static_cast<int64_t>(TokenType::Normal));
  metadata.set(tokenizer_keys::kTokens, tokens);
  metadata.set(tokenizer_keys::kTypes, types);
  metadata.set(tokenizer_keys::kChatTemplate, "{# " + marks.signs + " #}" + kStrictTurns + marks.opening);
  return metadata;
}

PreparedChat prepare_toy_chat(const ChatFormat& format, std::string_view fields) {
  Json request = parse_json(R"({"messages": [{"role": "user", "content": "Hi"}]})");
  request.update(*parse_client_json(fields, "messages"));
  return format.prepare(read_openai_chat(Fields(request, "")));
}

Reply read_whole_reply(ReplyReader& reader, std::span<const Token> tokens) {
  std::vector<ReplyEvent> events;
  for (const Token token : tokens) reader.push(token, events);
  reader.finish(ReplyEnd::Finished, events);
  Reply reply;
  for (const ReplyEvent& event : events) reply.add(event);
  return reply;
}

void PrintTo(const Reply& reply, std::ostream* out) {
  *out << "reasoning [" << reply.reasoning << "], answer [" << reply.answer << "]";
  for (const auto& [name, arguments] : reply.calls) *out << ", call " << name << arguments;
}

}  // namespace trivet
