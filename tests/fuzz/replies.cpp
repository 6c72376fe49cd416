#include <nlohmann/json.hpp>
#include <random>

#include "chat/reading/literal_reader.h"
#include "chat/reading/reply_opening.h"
#include "chat/reading/token_reader.h"
#include "files/vocabulary/keys.h"
#include "fuzz/support.h"
#include "fuzz/targets.h"
#include "fuzz/toy_family.h"
#include "text/strings/utf8.h"

namespace trivet::fuzz {
namespace {

using Spellings = std::vector<std::string>;

/// Splits a reply into other tokens, and builds the vocabulary for that: the toy's control tokens, and then
/// the new words.
class Cutter {
 public:
  explicit Cutter(const ToyFamily& toy) : toy_(toy) {
    for (Token token = 0; token < toy.tokenizer.size(); ++token) {
      if (!toy.tokenizer.piece(token).empty()) continue;
      controls_.push_back(token);
      spellings_.emplace_back(toy.tokenizer.control_spelling(token));
    }
  }

  /// After each token, a word ends one in `odds` times.
  std::vector<Token> cut(std::span<const Token> tokens, unsigned odds) {
    constexpr size_t kLongestWord = 1024;
    const auto& toy_spellings = toy_.metadata.get<Spellings>(tokenizer_keys::kTokens);
    std::minstd_rand random(tokens.size());
    std::vector<Token> words;
    for (const Token token : tokens) {
      if (const auto control = std::ranges::find(controls_, token); control != controls_.end()) {
        words.push_back(static_cast<Token>(control - controls_.begin()));
        continue;
      }
      const bool is_in_word = !words.empty() && words.back() >= std::ssize(controls_);
      if (!is_in_word || random() % odds == 0 || spellings_.back().size() > kLongestWord) {
        words.push_back(static_cast<Token>(spellings_.size()));
        spellings_.emplace_back();
      }
      spellings_.back() += toy_spellings[token];
    }
    return words;
  }

  Tokenizer tokenizer() const {
    std::vector types(controls_.size(), static_cast<int64_t>(TokenType::Control));
    types.resize(spellings_.size(), static_cast<int64_t>(TokenType::Normal));
    Metadata metadata;
    metadata.set(tokenizer_keys::kModel, std::string("gpt2"));
    metadata.set(tokenizer_keys::kPreTokenizer, std::string("gpt-2"));
    metadata.set(tokenizer_keys::kMerges, Spellings());
    metadata.set(tokenizer_keys::kTokens, spellings_);
    metadata.set(tokenizer_keys::kTypes, types);
    return Tokenizer(metadata);
  }

  /// Whether a word happens to be spelled like an end marker. A tokenizer takes it for one, so the words are
  /// then another reply.
  bool has_end_marker(const Tokenizer& tokenizer, std::span<const Token> words) const {
    return std::ranges::any_of(
        words, [&](Token word) { return word >= std::ssize(controls_) && tokenizer.piece(word).empty(); });
  }

 private:
  const ToyFamily& toy_;
  std::vector<Token> controls_;
  Spellings spellings_;
};

/// How a reply is asked for and how it ends.
struct ReplySetting {
  Thinking thinking;
  ReplyEnd end;
  bool is_exact;
};

Reply read_reply(const ToyFamily& toy, ReplySetting setting, const Tokenizer& tokenizer,
                 std::span<const Token> tokens) {
  static const auto kParameters = std::make_shared<const Json>(parse_json(
      R"({"properties": {"text": {"type": "string"}, "count": {"type": "integer"}, "list": {"type": "array"}, "any": {}}})"));
  const CallReading calls{&toy.dialect.syntax(),
                          std::make_shared<const OfferedTools>(ToolOffer{{{"f", kParameters}}}),
                          setting.is_exact};
  const ThinkTags tags = toy.dialect.opening({}, "").think;
  const auto make_reader = [&] {
    if (calls.syntax->frame().messages == nullptr) return think_reader(calls, tags, setting.thinking, false);
    return message_reader(calls, [](std::string_view) { return true; });
  };
  return read_whole_reply(*token_reader(tokenizer, make_reader, ""), tokens, setting.end);
}

void check_reply(const Reply& reply) {
  for (const std::string& text : {reply.reasoning, reply.answer})
    require(valid_utf8_prefix(text) == text.size(), "a reply is UTF-8");
  for (const ToolCall& call : reply.calls) {
    require(call.arguments.starts_with('{') && literal_as_json(call.arguments) == call.arguments,
            "arguments are a compact object");
    try {
      require(Json::parse(call.arguments).is_object(), "arguments are JSON");
    } catch (const Json::out_of_range&) {
      // The library cannot hold a number such as 1e999.
    }
  }
}

}  // namespace

void reply(std::string_view input) {
  const ToyFamily& toy = ToyFamily::take(input);
  const size_t choice = take_choice(input, 12);
  const ReplySetting setting{static_cast<Thinking>(choice % 3), static_cast<ReplyEnd>(choice / 3 % 2),
                             choice >= 6};
  const std::vector<Token> bytes = toy.tokenizer.encode(input, {.add_bos = false});
  const Reply expected = read_reply(toy, setting, toy.tokenizer, bytes);
  check_reply(expected);

  Cutter cutter(toy);
  const std::array cuttings{cutter.cut(bytes, 5), cutter.cut(bytes, UINT32_MAX)};
  const Tokenizer tokenizer = cutter.tokenizer();
  for (const std::vector<Token>& words : cuttings) {
    if (cutter.has_end_marker(tokenizer, words)) continue;
    require(read_reply(toy, setting, tokenizer, words) == expected,
            "a reply does not depend on how it is cut");
  }
}

}  // namespace trivet::fuzz
