#include "chat/prompt/continuation.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "text/jinja/strings.h"

namespace trivet {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

/// Has the template write the message, and cuts the prompt where its text ends. Nothing if the template
/// leaves that text out.
std::optional<PromptText> cut_after_last_text(History history, const RenderHistory& render) {
  // The mark also keeps the template from trimming trailing spaces.
  constexpr std::string_view kCutMark = "0cut0the0prompt0here0";
  Message& last = history.back();
  std::string& text = last.content.empty() ? last.reasoning : last.content;
  text += kCutMark;
  const MarkedText whole = render(history, false);
  const size_t cut = whole.view().rfind(kCutMark);
  if (cut == std::string_view::npos) return std::nullopt;
  text.resize(text.size() - kCutMark.size());

  PromptText prompt{whole.substr(0, cut)};
  const std::string& bytes = prompt.text.bytes();
  const auto start = std::mismatch(text.rbegin(), text.rend(), bytes.rbegin(), bytes.rend()).first.base();
  prompt.continued.assign(start, text.end());
  return prompt;
}

/// The prompt without the open or empty think block that a generation prompt may end with.
MarkedText before_think_block(const MarkedText& prompt, Tags tags) {
  std::string_view rest = prompt.view();
  for (const std::string_view tag : {tags.close, tags.open}) {
    const std::string_view trimmed = rest.substr(0, rest.find_last_not_of(kBlanks) + 1);
    if (trimmed.ends_with(tag)) rest = trimmed.substr(0, trimmed.size() - tag.size());
  }
  return prompt.substr(0, rest.size());
}

bool starts_with_reasoning(std::string_view text, Tags tags) {
  return !tags.open.empty() &&
         text.substr(std::min(text.find_first_not_of(kBlanks), text.size())).starts_with(tags.open);
}

/// The tags of the text's think block count as the template's own, since they may be control tokens.
void append_with_reasoning(MarkedText& prompt, std::string_view text, Tags tags) {
  for (const std::string_view tag : {tags.open, tags.close}) {
    const size_t start = text.find(tag);
    if (start == std::string_view::npos) break;
    prompt.append(text.substr(0, start), /*quoted=*/true);
    prompt.append(tag);
    text.remove_prefix(start + tag.size());
  }
  prompt.append(text, /*quoted=*/true);
}

bool shows_trimmed(std::string_view prompt, std::string_view text) {
  const MarkedText trimmed = jinja::strip(MarkedText(text), jinja::Side::Both);
  return trimmed.empty() || jinja::find_part(prompt, trimmed.view(), jinja::Side::Right) != jinja::kNotFound;
}

/// The message as the model would write it.
std::string as_written(const Message& message, Tags tags) {
  if (message.reasoning.empty() || tags.open.empty() || starts_with_reasoning(message.content, tags))
    return message.content.empty() ? message.reasoning : message.content;
  const std::string reasoning = std::string(tags.open) + "\n" + message.reasoning;
  return message.content.empty() ? reasoning
                                 : reasoning + "\n" + std::string(tags.close) + "\n\n" + message.content;
}

}  // namespace

PromptText continue_last_message(History history, Tags think_tags, const RenderHistory& render) {
  const Message last = history.back();
  const bool is_empty = last.content.empty() && last.reasoning.empty();
  if (!is_empty && !starts_with_reasoning(last.content, think_tags)) {
    std::optional<PromptText> prompt = cut_after_last_text(history, render);
    if (prompt && (think_tags.open.empty() || shows_trimmed(prompt->text.view(), last.reasoning)))
      return *std::move(prompt);
  }

  // Where the template would drop or rewrite the reasoning, the message follows the generation prompt as it
  // is.
  history.pop_back();
  PromptText prompt{render(history, true), as_written(last, think_tags)};
  if (starts_with_reasoning(prompt.continued, think_tags)) {
    prompt.text = before_think_block(prompt.text, think_tags);
    append_with_reasoning(prompt.text, prompt.continued, think_tags);
  } else {
    prompt.text.append(prompt.continued, /*quoted=*/true);
  }
  return prompt;
}

}  // namespace trivet
