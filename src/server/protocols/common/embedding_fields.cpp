#include "server/protocols/common/embedding_fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "server/protocols/common/prompt_fields.h"
#include "server/protocols/common/unsupported.h"

namespace trivet {
namespace {

/// Encodes `text_at(index)` for each index below `count`.
template <class TextAt>
std::vector<EncodedText> encode_texts(const Fields& body, std::string_view key, const InputFormat& format,
                                      const TextFrame& frame, size_t count, const TextAt& text_at) {
  refuse_fields(body,
                R"({"truncate_prompt_tokens": [], "max_tokens_per_doc": [], "max_chunks_per_doc": [1]})",
                "is not supported; set 'truncate' to cut each text at the model's limit");
  const bool truncates = body.flag("truncate", false);
  std::vector<EncodedText> texts;
  for (size_t total = 0; texts.size() < count;) {
    std::optional<EncodedText> text = format.encode(frame, text_at(texts.size()), truncates);
    if (!text) {
      body.refuse(
          body.required(key).is_array() ? fmt::format("{}[{}]", key, texts.size()) : std::string(key),
          fmt::format("goes past this model's limit of {} tokens; split it, or set 'truncate' to true to "
                      "drop its end",
                      format.limit()));
    }
    total += text->tokens.size();
    if (total > kMaxRequestTokens)
      body.refuse(
          key, fmt::format("holds more than {} tokens in all; send the texts in parts", kMaxRequestTokens));
    texts.push_back(*std::move(text));
  }
  return texts;
}

void check_text_count(const Fields& body, std::string_view key, size_t count, size_t most) {
  if (count > most) body.refuse(key, fmt::format("holds more than {} texts; send them in parts", most));
}

}  // namespace

std::vector<EncodedText> read_embedding_texts(const Fields& body, std::string_view key,
                                              const InputFormat& format, size_t width) {
  refuse_fields(body, R"({"instruction": [], "task": [], "input_type": [], "prompt_name": []})",
                "is not supported; put the model's prefix, such as 'query: ', before each text");
  refuse_fields(body, R"({"embd_normalize": [2], "normalize": [true], "normalized": [true]})",
                "is not supported; every vector has a length of 1");
  const Json& input = body.required(key);
  const size_t count = input.is_array() ? input.size() : 1;
  check_text_count(body, key, count, std::min(kMaxRequestTexts, kMaxResponseValues / width));
  return encode_texts(body, key, format, format.plain_frame(), count, [&](size_t index) -> std::string_view {
    const Json& entry = input.is_array() ? input[index] : input;
    // Nothing tells ids of OpenAI's tokenizer from this model's own, and they would give a vector of
    // nonsense.
    if (entry.is_number() || (entry.is_array() && !entry.empty() && entry.front().is_number())) {
      body.refuse(key,
                  "holds token ids, which may be another tokenizer's; send text. In LangChain, give "
                  "OpenAIEmbeddings check_embedding_ctx_length=False");
    }
    if (!entry.is_string()) body.refuse(key, "must be a string or a list of strings");
    return entry.get_ref<const std::string&>();
  });
}

size_t read_dimensions(const Fields& body, size_t width) {
  const auto all = static_cast<int64_t>(width);
  return body.integer("dimensions", 1, all).value_or(all);
}

std::string_view document_text(const Fields& body, size_t index) {
  const Json& entry = body.list("documents")[index];
  const Json& text = entry.is_object() ? body.item("documents", index).required("text") : entry;
  if (!text.is_string())
    body.refuse(fmt::format("documents[{}]", index), "must be a string, or an object whose 'text' is one");
  return text.get_ref<const std::string&>();
}

std::vector<EncodedText> read_rerank_pairs(const Fields& body, const InputFormat& format) {
  refuse_fields(body, R"({"instruction": [], "rank_fields": [["text"]]})");
  body.required("documents");
  const size_t count = body.list("documents").size();
  check_text_count(body, "documents", count, kMaxRequestTexts);
  const std::optional<TextFrame> frame = format.query_frame(body.text("query"));
  if (!frame)
    body.refuse("query",
                fmt::format("leaves no room for a document in this model's {} tokens", format.limit()));
  return encode_texts(body, "documents", format, *frame, count,
                      [&](size_t index) { return document_text(body, index); });
}

}  // namespace trivet
