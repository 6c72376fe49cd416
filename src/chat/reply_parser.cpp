#include "chat/reply_parser.h"

#include <algorithm>
#include <utility>

#include "text/harmony.h"

namespace trivet {
namespace {

using Kind = ReplyPart::Kind;

constexpr std::string_view kRole = "assistant";
constexpr std::string_view kToRecipient = " to=";
/// Far more than a channel, a tool's name and a content type take.
constexpr size_t kLongestHeader = 256;

std::string_view without_role(std::string_view header) {
  return header.starts_with(kRole) ? header.substr(kRole.size()) : header;
}

/// Before its channel, a header has only the role and maybe a recipient.
bool may_start_header(std::string_view text) {
  const std::string_view rest = without_role(text);
  return kRole.starts_with(text) || kToRecipient.starts_with(rest.substr(0, kToRecipient.size()));
}

std::string recipient_in(std::string_view header) {
  const size_t found = header.find(kToRecipient);
  if (found == std::string_view::npos) return "";
  const std::string_view rest = header.substr(found + kToRecipient.size());
  return std::string(rest.substr(0, rest.find(' ')));
}

/// Commentary without a recipient is meant for the user.
Kind kind_of(std::string_view header) {
  if (!recipient_in(header).empty()) return Kind::ToolCall;
  return header.find(" analysis") != std::string_view::npos ? Kind::Reasoning : Kind::Answer;
}

}  // namespace

ReplyParser::ReplyParser(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

ReplyParser::ReplyParser(const Tokenizer& tokenizer, std::span<const Token> prompt)
    : tokenizer_(tokenizer), is_harmony_(tokenizer.has_harmony()) {
  if (is_harmony_) {
    const auto start = std::find_if(prompt.rbegin(), prompt.rend(), [&](Token token) {
      return tokenizer.control_spelling(token) == harmony::kStart;
    });
    if (start != prompt.rend())
      std::for_each(start.base() - 1, prompt.end(), [&](Token token) { push(token); });
  }
  is_first_ = true;
}

ReplyPart ReplyParser::push(Token token) {
  if (is_harmony_ && !tokenizer_.control_spelling(token).empty())
    return push_marker(tokenizer_.control_spelling(token));
  const std::string_view bytes = is_first_ ? tokenizer_.first_piece(token) : tokenizer_.piece(token);
  is_first_ = is_first_ && tokenizer_.piece(token).empty();
  return is_in_header_ ? push_to_header(bytes) : part_with(characters_.push(bytes));
}

ReplyPart ReplyParser::finish() { return part_with(characters_.flush()); }

ReplyPart ReplyParser::push_marker(std::string_view marker) {
  if (marker == harmony::kMessage && is_in_header_) return open_message(kind_of(header_), "");
  const bool continues_header = marker == harmony::kChannel || marker == harmony::kConstrain;
  if (!continues_header && marker != harmony::kStart && marker != harmony::kEnd) return part_with("");
  // Models sometimes go from one message to the next one's channel with no marker between.
  if (!continues_header || !is_in_header_) header_.clear();
  if (continues_header) header_ += ' ';
  header_has_marker_ = continues_header;
  is_in_header_ = true;
  return finish();
}

ReplyPart ReplyParser::push_to_header(std::string_view bytes) {
  header_ += bytes;
  if (header_.size() <= kLongestHeader && (header_has_marker_ || may_start_header(header_)))
    return part_with("");
  // The model does not keep to the format, and what it says must not be lost.
  return open_message(Kind::Answer, without_role(header_));
}

ReplyPart ReplyParser::open_message(Kind kind, std::string_view bytes) {
  open_ = {.kind = kind,
           .recipient = kind == Kind::ToolCall ? recipient_in(header_) : "",
           .message = open_.message + 1};
  is_in_header_ = false;
  return part_with(characters_.push(bytes));
}

ReplyPart ReplyParser::part_with(std::string text) const {
  ReplyPart part = open_;
  part.text = std::move(text);
  return part;
}

}  // namespace trivet
