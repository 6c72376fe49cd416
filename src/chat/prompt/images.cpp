#include "chat/prompt/images.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <utility>

#include "base/fail.h"
#include "chat/prompt/prompt_limit.h"
#include "image/data_url.h"
#include "image/decode.h"
#include "text/json/fields.h"

namespace trivet {
namespace {

/// Bounds the time that one request can spend on decoding.
constexpr int64_t kMaxRequestPixels = 4 * kMaxImagePixels;
constexpr std::string_view kBlanksBesideImages = " \t\r\n";

std::optional<Token> single_token(const Tokenizer& tokenizer, std::string_view spelling) {
  const std::vector<Token> tokens = tokenizer.encode(spelling, {.add_bos = false});
  return tokens.size() == 1 ? std::optional(tokens.front()) : std::nullopt;
}

void append_marked(const Tokenizer& tokenizer, const MarkedText& text, size_t limit,
                   std::vector<Token>& tokens) {
  const auto more = tokenizer.encode_marked_within(std::min(limit, SIZE_MAX / 2) * 2, text, tokens.empty());
  if (!more || tokens.size() / 2 > limit) throw PromptTooLong(std::nullopt, limit);
  tokens.insert(tokens.end(), more->begin(), more->end());
}

}  // namespace

void add_image(Message& message, MessageImage image) {
  append_paragraph(message.content, {&kImageMark, 1}, "\n");
  message.images.push_back(std::move(image));
}

std::string media_note(std::string_view type, std::string_view reason) {
  return fmt::format("[{} left out: {}]", type, reason);
}

ImageTokens::ImageTokens(const Tokenizer& tokenizer, const ImageFormat& image_format) : format(image_format) {
  const std::optional<Token> opening = single_token(tokenizer, format.opening);
  if (!opening) {
    fail("the model has no token {}, so the vision tower is not its own; use its mmproj file, or --no-mmproj",
         format.opening);
  }
  placeholder = single_token(tokenizer, format.placeholder).value_or(*opening);
}

PromptImages::PromptImages(const std::optional<ImageTokens>& tokens, const ChatRequest& request,
                           History& history)
    : tokens_(tokens), request_(request) {
  for (Message& message : history) {
    if (!message.images.empty()) replace_marks(message);
  }
}

void PromptImages::replace_marks(Message& message) {
  std::string content;
  std::string_view rest = message.content;
  for (const MessageImage& image : std::exchange(message.images, {})) {
    const size_t mark = rest.find(kImageMark);
    std::string_view before = rest.substr(0, mark);
    rest.remove_prefix(mark + 1);
    std::string note;
    const std::string word = take(image, message.role == Role::Tool, note);
    // Templates put nothing between an image and the parts beside it.
    if (!word.empty() && tokens_.value().format.trims_text) {
      before = before.substr(0, before.find_last_not_of(kBlanksBesideImages) + 1);
      rest.remove_prefix(std::min(rest.find_first_not_of(kBlanksBesideImages), rest.size()));
    } else if (!word.empty()) {
      if (before.ends_with('\n')) before.remove_suffix(1);
      if (rest.starts_with('\n')) rest.remove_prefix(1);
    }
    content.append(before).append(word).append(note);
  }
  message.content = content.append(rest);
}

std::string PromptImages::take(const MessageImage& image, bool is_from_tool, std::string& note) {
  if (!tokens_) {
    if (!image.new_field.empty()) {
      throw FieldError(
          image.new_field,
          fmt::format("is '{}', but only text is supported, as no vision tower is loaded", image.type));
    }
    note = media_note(image.type);
    return "";
  }
  try {
    // An agent sends a tool's result again with each turn, so damage there must not fail the request.
    add(image.url, /*decodes=*/is_from_tool);
  } catch (const Error& error) {
    if (!is_from_tool) fail("image {} of the request cannot be read: {}", images_.size() + 1, error.what());
    note = media_note(image.type, error.what());
    return "";
  }
  if (image_tokens_ / 2 > request_.max_prompt_tokens)
    throw PromptTooLong(std::nullopt, request_.max_prompt_tokens);
  if (std::random_device random; stem_.empty()) stem_ = fmt::format("image{:08x}{:08x}n", random(), random());
  return fmt::format("{}{}x", stem_, images_.size() - 1);
}

void PromptImages::add(const std::string& url, bool decodes) {
  if (url.empty()) fail("it has no data; send the file in Base64");
  if (is_image_link(url) && !request_.fetch_image) fail("it is a link; send the file in Base64");
  const ImageFormat& format = tokens_.value().format;
  const auto image = std::make_shared<const TiledImage>(
      is_image_link(url) ? request_.fetch_image(url) : read_data_url(url), format);
  pixels_ += image->size().area();
  if (pixels_ > kMaxRequestPixels) {
    fail("with it, the images have more than the limit of {} million pixels; scale them down",
         kMaxRequestPixels / 1'000'000);
  }
  if (decodes) image->tiles();
  images_.push_back(image);
  for (const Tile& tile : image->tiling().tiles) image_tokens_ += tile.size.over(format.token_side).area();
}

PromptWithTiles PromptImages::encode(const Tokenizer& tokenizer, const MarkedText& text) const {
  const size_t limit = request_.max_prompt_tokens;
  if (images_.empty()) return {encode_prompt(tokenizer, text, limit)};

  // Control tokens lie on both sides of each tile, so the texts between tiles can be tokenized apart.
  const ImageFormat& format = tokens_.value().format;
  PromptWithTiles prompt;
  MarkedText pending;
  size_t start = 0;
  for (size_t word = 0; (word = text.view().find(stem_, start)) != std::string_view::npos;) {
    // SmolVLM's template writes a space before a message's text, but none before an image.
    const bool has_own_space = word > start && text.view()[word - 1] == ' ' && !text.has_quoted(word - 1, 1);
    pending.append(text, start, word - start - (has_own_space ? 1 : 0));
    const size_t number = word + stem_.size();
    start = text.view().find('x', number) + 1;
    const auto& image = images_.at(std::stoul(text.bytes().substr(number, start - number)));
    for (int index = 0; const Tile& tile : image->tiling().tiles) {
      pending.append(tile.text_before);
      append_marked(tokenizer, std::exchange(pending, {}), limit, prompt.tokens);
      prompt.tiles.push_back(TileSpan::of(image, index++, format, static_cast<int>(prompt.tokens.size())));
      prompt.tokens.resize(prompt.tiles.back().end(), tokens_.value().placeholder);
    }
    pending.append(image->tiling().text_after);
  }
  pending.append(text, start);
  append_marked(tokenizer, pending, limit, prompt.tokens);
  if (prompt.tokens.size() > limit) throw PromptTooLong(prompt.tokens.size(), limit);
  decode_all();
  return prompt;
}

void PromptImages::decode_all() const {
  for (size_t i = 0; i < images_.size(); ++i) {
    try {
      images_[i]->tiles();
    } catch (const Error& error) {
      fail("image {} of the request cannot be read: {}", i + 1, error.what());
    }
  }
}

}  // namespace trivet
