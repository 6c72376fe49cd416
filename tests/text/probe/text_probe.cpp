// Usage: text_probe [MODEL]. Answers each line of JSON on standard input with one on standard output.
//
//   {"text", "parse_special"}             -> {"ids", "decoded"}
//   {"ids"}                               -> {"streamed"}
//   {"messages", "variables", "template"} -> {"text", "ids"}
//
// "messages" and "variables" are JSON in a string. "template" replaces the model's. A failure gives
// {"error"}.
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/error.h"
#include "chat/prompt/chat_template.h"
#include "chat/prompt/prompt_limit.h"
#include "files/model_file.h"
#include "models/import/open_model.h"
#include "text/strings/utf8_stream.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {
namespace {

using Json = nlohmann::json;

class Probe {
 public:
  explicit Probe(const char* model) {
    if (model == nullptr) return;
    metadata_ = open_model(model).metadata;
    tokenizer_.emplace(metadata_);
  }

  Json answer(const Json& request) const {
    try {
      if (request.contains("text")) return encode(request);
      return request.contains("ids") ? stream(request.at("ids")) : chat(request);
    } catch (const Error& error) {
      return {{"error", error.what()}};
    }
  }

 private:
  Json encode(const Json& request) const {
    const std::vector<Token> ids = tokenizer_.value().encode(request.at("text").get<std::string>(),
                                                             {.parse_special = request.at("parse_special")});
    return {{"ids", ids}, {"decoded", tokenizer_->decode(ids)}};
  }

  Json stream(const std::vector<Token>& ids) const {
    Utf8Stream stream;
    std::vector<std::string> events;
    for (const Token id : ids) {
      events.push_back(
          stream.push(events.empty() ? tokenizer_.value().first_piece(id) : tokenizer_->piece(id)));
    }
    events.push_back(stream.flush());
    return {{"streamed", events}};
  }

  Json chat(const Json& request) const {
    const ChatTemplate chat = request.contains("template")
                                  ? ChatTemplate(request.at("template").get<std::string>(), metadata_)
                                  : ChatTemplate::of(metadata_).value();
    const std::string messages = request.at("messages");
    const ChatOptions options{.variables = request.at("variables")};
    const MarkedText prompt = chat.render_json(messages, options);
    Json answer{{"text", prompt.bytes()}};
    if (tokenizer_) answer["ids"] = encode_prompt(*tokenizer_, prompt, SIZE_MAX);
    return answer;
  }

  Metadata metadata_;
  std::optional<Tokenizer> tokenizer_;
};

}  // namespace
}  // namespace trivet

int main(int /*argc*/, char** argv) {
  const trivet::Probe probe(argv[1]);
  for (std::string line; std::getline(std::cin, line);)
    std::cout << probe.answer(nlohmann::json::parse(line)) << '\n';
}
