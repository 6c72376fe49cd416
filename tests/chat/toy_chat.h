// Toy models that mark reasoning and calls as the published families do.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "chat/chat_format.h"
#include "chat/reply.h"

namespace trivet {

enum class ToyTemplate : uint8_t {
  Qwen3,
  Qwen35,
  Llama3,
  GptOss,
  DeepSeek4,
  WithoutTools,
  Mistral,
  Nemo,
  Gemma4,
  Lfm2,
  Glm,
  Muse,
  MiniCpm5
};
inline constexpr int kToyTemplates = static_cast<int>(ToyTemplate::MiniCpm5) + 1;

/// Its template is strict, and writes a line for each message. It has a token for every byte, and after all
/// others one for each of `words`, into which no text is cut.
Metadata toy_chat_model(ToyTemplate family, std::span<const std::string> words = {});

/// The same with any template and any control tokens.
Metadata toy_chat_model(const std::string& chat_template, std::span<const std::string> controls,
                        std::span<const std::string> words = {});

/// `fields` is a JSON object. Unless it has messages, the request gets one.
PreparedChat prepare_toy_chat(const ChatFormat& format, std::string_view fields);

Reply read_whole_reply(ReplyReader& reader, std::span<const Token> tokens, ReplyEnd end = ReplyEnd::Finished);

void PrintTo(const Reply& reply, std::ostream* out);

}  // namespace trivet
