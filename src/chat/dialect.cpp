#include "chat/dialect.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "chat/call_parser.h"

namespace trivet {

Dialect::Dialect(const Tokenizer& tokenizer, const std::optional<ChatTemplate>& chat_template)
    : tokenizer_(&tokenizer) {
  std::string prompt;
  try {
    if (chat_template) {
      prompt = chat_template->render_json(R"([{"role": "user", "content": "Hi"}])", {.variables = R"({"tools":
          [{"type": "function", "function": {"name": "probe", "description": "", "parameters": {"properties": {}}}}]})"});
    }
  } catch (const Error&) {
    prompt.clear();
  }
  const auto has = [&](std::string_view text) { return prompt.find(text) != std::string::npos; };
  if (tokenizer.has_harmony()) {
    syntax_ = CallSyntax::Harmony;
  } else if (has(kDsmlCalls.open)) {
    syntax_ = CallSyntax::Dsml;
  } else if (has(kXmlFunction.open)) {
    syntax_ = CallSyntax::TaggedXml;
  } else if (has("ipython")) {
    syntax_ = CallSyntax::BareJson;
  } else {
    template_knows_tools_ = has(kCallTags.open);
  }
}

std::unique_ptr<ReplyReader> Dialect::reader(std::span<const Token> prompt, ToolOffer offer,
                                             std::string_view /*continued*/) const {
  return is_harmony() ? harmony_reader(*tokenizer_, prompt)
                      : tag_reader(*tokenizer_, syntax_, thinking_after(prompt), std::move(offer));
}

std::string Dialect::write_calls(std::span<const ToolCall> calls) const {
  std::string text;
  for (const auto& [name, arguments] : calls) {
    text += (text.empty() ? "" : "\n") + ("<tool_call>\n{\"name\": \"" + name) +
            "\", \"arguments\": " + arguments + "}\n</tool_call>";
  }
  return text;
}

Thinking Dialect::thinking_after(std::span<const Token> prompt) const {
  constexpr size_t kLastTokens = 16;
  std::string end;
  for (const Token token : prompt.last(std::min(prompt.size(), kLastTokens))) {
    end.append(tokenizer_->piece(token)).append(tokenizer_->control_spelling(token));
  }
  end.erase(end.find_last_not_of(kWhiteSpace) + 1);
  if (end.ends_with(kThinkOpen)) return Thinking::Started;
  return end.ends_with(kThinkClose) ? Thinking::Over : Thinking::MayStart;
}

}  // namespace trivet
