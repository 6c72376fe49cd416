#include "chat/toy_chat.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ostream>

#include "chat/dialects/harmony.h"
#include "files/vocabulary/keys.h"
#include "fixtures/toy_vocabulary.h"
#include "server/protocols/openai/chat_request.h"
#include "text/json/client_json.h"
#include "text/strings/utf8.h"

namespace trivet {
namespace {

constexpr const char* kStrictTurns = R"(
{%- for message in messages %}
  {%- if message.role not in ['system', 'user', 'assistant', 'tool'] or message.content is not string
      or (message.role == 'system' and not loop.first)
      or (message.role == 'user' and not loop.first and loop.previtem.role == 'user') %}
    {{- raise_exception('out of order') }}
  {%- endif %}
  {{- message.role + ':' }}
  {%- if message.reasoning_content %}{{ think_open + message.reasoning_content + think_close }}{% endif %}
  {{- message.content }}
  {%- for call in message.tool_calls %}{{ written(call.function) }}{% endfor %}
  {{- '\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ opening }}{% endif %})";

struct FamilyMarks {
  /// A template for the call `f`. Empty if the family knows no tools.
  std::string call;
  std::vector<std::string> controls;
  /// The text with which the prompt opens a reply.
  std::string opening;
  std::string think_open = "<think>";
  std::string think_close = "</think>";
};

std::string for_each_argument(const std::string& text) {
  return "{% for key, value in f.arguments | items %}" + text + "{% endfor %}";
}

FamilyMarks marks_of(ToyTemplate family) {
  const std::string dsml_argument =
      R"(<｜DSML｜parameter name="{{ key }}" string="{{ value is string | tojson }}">)";
  const std::string comma = "{{ ',' if not loop.last }}";
  switch (family) {
    case ToyTemplate::Qwen3:
      return {"<tool_call>{{ f | tojson }}</tool_call>"};
    case ToyTemplate::Qwen35:
      return {"<tool_call><function={{ f.name }}>" +
                  for_each_argument("<parameter={{ key }}>\n{{ value }}\n</parameter>") +
                  "</function></tool_call>",
              {},
              "<think>\\n"};
    case ToyTemplate::Llama3:
      return {R"({"name": "{{ f.name }}", "parameters": {{ f.arguments | tojson }}})", {"<|python_tag|>"}};
    case ToyTemplate::GptOss:
      return {" to=functions.{{ f.name }}<|channel|>commentary<|message|>{{ f.arguments | tojson }}<|call|>",
              {harmony::kMarkers.begin(), harmony::kMarkers.end()},
              "<|start|>assistant"};
    case ToyTemplate::DeepSeek4:
      return {R"(<｜DSML｜tool_calls><｜DSML｜invoke name="{{ f.name }}">)" +
                  for_each_argument(dsml_argument + "{{ value }}</｜DSML｜parameter>") +
                  "</｜DSML｜invoke></｜DSML｜tool_calls>",
              {"｜DSML｜", "<think>", "</think>"},
              "<think>"};
    case ToyTemplate::Mistral:
      return {"[TOOL_CALLS]{{ f.name }}[ARGS]{{ f.arguments | tojson }}",
              {"[TOOL_CALLS]", "[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]", "[INST]"},
              "",
              "[THINK]",
              "[/THINK]"};
    case ToyTemplate::Nemo:
      return {"[TOOL_CALLS][{{ f | tojson }}]", {"[TOOL_CALLS]"}};
    case ToyTemplate::Gemma4:
      return {"<|tool_call>call:{{ f.name }}{{ '{' }}" +
                  for_each_argument(
                      R"({{ key }}:{{ '<|"|>' + value + '<|"|>' if value is string else value }})" + comma) +
                  "}<tool_call|>",
              {"<|tool_call>", "<tool_call|>", "<|\"|>", "<|channel>", "<channel|>"},
              "",
              "<|channel>thought\\n",
              "<channel|>"};
    case ToyTemplate::Lfm2:
      return {"<|tool_call_start|>[{{ f.name }}(" +
                  for_each_argument("{{ key }}={{ value | tojson }}" + comma) + ")]<|tool_call_end|>",
              {"<|tool_call_start|>", "<|tool_call_end|>"}};
    case ToyTemplate::Glm:
      return {"<tool_call>{{ f.name }}" +
              for_each_argument("<arg_key>{{ key }}</arg_key><arg_value>{{ value }}</arg_value>") +
              "</tool_call>"};
    case ToyTemplate::Muse:
      return {R"( to={{ f.name }}<|message|><atem:function_calls><atem:invoke name="{{ f.name }}">)" +
                  for_each_argument(R"(<atem:parameter name="{{ key }}">{{ value }}</atem:parameter>)") +
                  "</atem:invoke></atem:function_calls><|eom|>",
              {"<|start|>", "<|message|>", "<|eom|>"},
              "<|start|>assistant"};
    case ToyTemplate::MiniCpm5:
      return {R"(<function name="{{ f.name }}">)" +
                  for_each_argument(R"(<param name="{{ key }}">{{ value }}</param>)") + "</function>",
              {"<function", "</param>"}};
    case ToyTemplate::WithoutTools:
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

Metadata toy_chat_model(ToyTemplate family, std::span<const std::string> words) {
  const FamilyMarks marks = marks_of(family);
  const std::string definitions = fmt::format(
      "{{% set opening, think_open, think_close = '{}', '{}', '{}' %}}{{% macro written(f) %}}{}{{% endmacro "
      "%}}",
      marks.opening, marks.think_open, marks.think_close, marks.call);
  const std::string tools = marks.call.empty() ? "" : "{% if tools %}{{ tools | tojson }}{% endif %}";
  return toy_chat_model(definitions + tools + kStrictTurns, marks.controls, words);
}

Metadata toy_chat_model(const std::string& chat_template, std::span<const std::string> controls,
                        std::span<const std::string> words) {
  Metadata metadata = toy_byte_level("qwen2");
  auto tokens = metadata.get<std::vector<std::string>>(tokenizer_keys::kTokens);
  auto types = metadata.get<std::vector<int64_t>>(tokenizer_keys::kTypes);
  tokens[kToyThink] = "<unused>";
  tokens.insert(tokens.end(), controls.begin(), controls.end());
  types.resize(tokens.size(), static_cast<int64_t>(TokenType::Control));
  for (const std::string& word : words) tokens.push_back(byte_level_spelling(word));
  types.resize(tokens.size(), static_cast<int64_t>(TokenType::Normal));
  metadata.set(tokenizer_keys::kTokens, tokens);
  metadata.set(tokenizer_keys::kTypes, types);
  metadata.set(tokenizer_keys::kChatTemplate, chat_template);
  return metadata;
}

PreparedChat prepare_toy_chat(const ChatFormat& format, std::string_view fields) {
  Json request = parse_json(R"({"messages": [{"role": "user", "content": "Hi"}]})");
  request.update(*parse_client_json(fields, "messages"));
  return format.prepare(read_openai_chat(Fields(request, "")));
}

Reply read_whole_reply(ReplyReader& reader, std::span<const Token> tokens, ReplyEnd end) {
  std::vector<ReplyEvent> events;
  for (const Token token : tokens) reader.push(token, events);
  reader.finish(end, events);
  Reply reply;
  for (const ReplyEvent& event : events) reply.add(event);
  return reply;
}

void PrintTo(const Reply& reply, std::ostream* out) {
  *out << "reasoning [" << reply.reasoning << "], answer [" << reply.answer << "]";
  for (const auto& [name, arguments] : reply.calls) *out << ", call " << name << arguments;
}

}  // namespace trivet
