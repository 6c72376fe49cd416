#include "chat/dialect.h"

#include <algorithm>
#include <utility>

#include "chat/dialects/registry.h"
#include "chat/dialects/template_probe.h"
#include "chat/reading/reply_opening.h"
#include "chat/reading/token_reader.h"

namespace trivet {
namespace {

/// At least `bytes` of the end of a prompt's text, if it has so many, with its control tokens spelled out.
std::string end_of_prompt(const Tokenizer& tokenizer, std::span<const Token> prompt, size_t bytes) {
  size_t first = prompt.size();
  for (size_t size = 0; first > 0 && size < bytes;) size += tokenizer.spelled_piece(prompt[--first]).size();
  std::string text;
  for (const Token token : prompt.subspan(first)) text += tokenizer.spelled_piece(token);
  return text;
}

/// If the prompt ends inside an assistant message: that message's text after the role. Otherwise empty.
std::string open_message_in(std::string_view prompt, const MessageFormat& format) {
  const std::string start = std::string(harmony::kStart).append(harmony::kRole);
  const size_t found = prompt.rfind(start);
  const std::string_view message = found == std::string_view::npos ? "" : prompt.substr(found + start.size());
  const bool is_closed = std::ranges::any_of(
      format.ends, [&](std::string_view end) { return message.find(end) != std::string_view::npos; });
  return std::string(is_closed ? "" : message);
}

}  // namespace

Dialect::Dialect(const Tokenizer& tokenizer, const std::optional<ChatTemplate>& chat_template)
    : tokenizer_(&tokenizer) {
  TemplateFindings found = chat_template ? probe_template(*chat_template, tokenizer) : TemplateFindings();
  if (found.syntax == nullptr) found.syntax = implied_call_syntax(tokenizer);
  syntax_ = found.syntax != nullptr ? found.syntax : &default_call_syntax();
  if (syntax_->frame().messages != nullptr) found.think = {};
  found_ = std::make_shared<const TemplateFindings>(std::move(found));
}

bool Dialect::lists_tools() const { return found_->lists_tools && found_->syntax != nullptr; }
bool Dialect::writes_calls() const { return found_->writes_calls && found_->syntax != nullptr; }
std::string Dialect::write_calls(std::span<const ToolCall> calls) const { return syntax_->write(calls); }
Tags Dialect::think_tags() const { return {found_->think.open, found_->think.close}; }

std::string Dialect::warning() const {
  if (found_->syntax != nullptr || !(found_->lists_tools || found_->writes_calls)) return "";
  return "the syntax of this chat template's tool calls is unknown, so a system message will describe "
         "tools and ask for JSON within <tool_call>; a call in the model's own syntax stays text";
}

ReplyOpening Dialect::opening(std::span<const Token> prompt, std::string_view continued) const {
  constexpr size_t kLongestMarkup = 512;
  const std::string end = end_of_prompt(*tokenizer_, prompt, continued.size() + kLongestMarkup);
  if (const MessageFormat* format = syntax_->frame().messages) return {.text = open_message_in(end, *format)};

  // Models may reason between <think> tags even if their templates never mention them.
  ReplyOpening opening{.think = found_->think.open.empty() ? usual_think_tags() : found_->think,
                       .model_thinks = !found_->think.open.empty(),
                       .text = std::string(continued)};
  const std::string_view before =
      without_space(std::string_view{end}.substr(0, end.size() - std::min(end.size(), continued.size())));
  if (before.ends_with(opening.think.open)) opening.thinking = Thinking::Started;
  if (before.ends_with(opening.think.close)) opening.thinking = Thinking::Over;
  return opening;
}

std::unique_ptr<ReplyReader> Dialect::reader(std::span<const Token> prompt) const {
  const bool shows_messages = syntax_->frame().messages != nullptr;
  return reader(opening(prompt, ""),
                {syntax_, shows_messages ? nullptr : std::make_shared<const OfferedTools>(ToolOffer())});
}

std::unique_ptr<ReplyReader> Dialect::reader(const ReplyOpening& opening, const CallReading& calls) const {
  const auto has_token = [&](std::string_view marker) { return has_control_token(*tokenizer_, marker); };
  const bool follows_markup =
      opening.thinking == Thinking::Over || found_->pads_answer || calls.has_json_answer;
  const auto make_reader = [&] {
    return syntax_->frame().messages != nullptr
               ? message_reader(calls, has_token)
               : think_reader(calls, opening.think, opening.thinking, follows_markup);
  };
  return token_reader(*tokenizer_, make_reader, opening.text);
}

}  // namespace trivet
