// Images pass through the chat template as words that no client can guess. So any template takes them, in
// any message, and they survive the fixups.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/prompt/history.h"
#include "image/tiled_image.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {

/// Appends an image to a message's content.
void add_image(Message& message, MessageImage image);

/// What the model reads in place of an image, audio or a file that it cannot get.
std::string media_note(std::string_view type, std::string_view reason = "this model reads only text");

/// A model's ImageFormat, in its vocabulary.
struct ImageTokens {
  /// Keeps a reference to the format. Throws if the vocabulary has no tokens for such images.
  ImageTokens(const Tokenizer& tokenizer, const ImageFormat& image_format);

  const ImageFormat& format;
  /// What a prompt has where a tile's rows go.
  Token placeholder = 0;
};

struct PromptWithTiles {
  std::vector<Token> tokens;
  std::vector<TileSpan> tiles;
};

/// The images of one request.
class PromptImages {
 public:
  /// Reads the headers of the images in `history`, and puts a word or a note in the place of each. Keeps
  /// references to the first two arguments. Throws for an image that cannot be read, unless a tool gave it.
  PromptImages(const std::optional<ImageTokens>& tokens, const ChatRequest& request, History& history);

  /// As `encode_prompt`, with each image's tokens for its word. If they fit, it decodes the images, so that
  /// the batcher need not.
  PromptWithTiles encode(const Tokenizer& tokenizer, const MarkedText& text) const;

 private:
  void replace_marks(Message& message);
  /// The image's word, or nothing and a `note`.
  std::string take(const MessageImage& image, bool is_from_tool, std::string& note);
  void add(const std::string& url, bool decodes);
  void decode_all() const;

  const std::optional<ImageTokens>& tokens_;
  const ChatRequest& request_;
  /// An image's word is this, its index, and an "x".
  std::string stem_;
  std::vector<std::shared_ptr<const TiledImage>> images_;
  size_t image_tokens_ = 0;
  int64_t pixels_ = 0;
};

}  // namespace trivet
