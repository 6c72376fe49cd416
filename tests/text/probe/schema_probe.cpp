// Answers each line of JSON on standard input with one on standard output.
//
//   {"schema", "texts", "walks"} -> {"admitted", "faults", "walks"}, or {"error"} if the schema is refused
//
// "schema" and each of "texts" is JSON in a string. For each text, "admitted" says whether the filter lets a
// model write it, and "faults" has the validator's message or null. Each walk is a reply of random tokens
// that the filter allows: {"text"}, {"error"}, or {} if it did not end.
#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <random>

#include "base/error.h"
#include "fixtures/toy_vocabulary.h"
#include "text/grammar/grammar_filter.h"
#include "text/grammar/schema/compiler.h"

namespace trivet {
namespace {

class SchemaProbe {
 public:
  Json answer(const Json& request) {
    try {
      const auto schema =
          std::make_shared<const Schema>(parse_json(request.at("schema").get<std::string>()), "schema");
      grammar_ = {};
      const Budget budget = schema_budget();
      root_ = SchemaCompiler(grammar_, schema).value();
      schema_ = schema;
    } catch (const Error& error) {
      return {{"error", error.what()}};
    }
    Json found{{"admitted", Json::array()}, {"faults", Json::array()}, {"walks", Json::array()}};
    for (const std::string& text : request.at("texts").get<std::vector<std::string>>()) {
      found["admitted"].push_back(admits(text));
      found["faults"].push_back(fault(text));
    }
    for (int i = 0; i < request.at("walks"); ++i) found["walks"].push_back(walk());
    return found;
  }

 private:
  bool admits(const std::string& text) const {
    const std::unique_ptr<TokenFilter> filter = vocabulary_.filter(grammar_, root_);
    try {
      for (const Token token : tokenizer_.encode(text, {.add_bos = false, .parse_special = false})) {
        if (!filter->allows(token)) return false;
        filter->accept(token);
      }
    } catch (const Error&) {
      return false;
    }
    return filter->allows(kToyEos);
  }

  Json fault(const std::string& text) const {
    try {
      schema_->check(text);
      return nullptr;
    } catch (const Error& error) {
      return error.what();
    }
  }

  Json walk() {
    constexpr int kLongestWalk = 600;
    const std::unique_ptr<TokenFilter> filter = vocabulary_.filter(grammar_, root_);
    std::string text;
    try {
      for (int step = 0; step < kLongestWalk; ++step) {
        const std::vector<Token> allowed = filter->allowed();
        if (allowed.empty()) return {{"error", "a dead end after " + text}};
        const Token token = pick(allowed);
        if (token == kToyEos) return {{"text", text}};
        filter->accept(token);
        text += tokenizer_.piece(token);
      }
      return Json::object();
    } catch (const Error& error) {
      return {{"error", error.what()}, {"after", text}};
    }
  }

  /// Most often one that ends something, or that schemas are likely to care about.
  Token pick(const std::vector<Token>& allowed) {
    constexpr std::array kFavourites{"\"]}", "\",:@", "ab01-.{[", "0123456789abcefntu\\", ""};
    const std::string_view favourites = kFavourites[random_() % kFavourites.size()];
    std::vector<Token> pool = allowed;
    std::erase_if(pool, [&](Token token) {
      return token != kToyEos && tokenizer_.piece(token).find_first_of(favourites) != 0;
    });
    if (pool.empty()) pool = allowed;
    return pool[random_() % pool.size()];
  }

  Tokenizer tokenizer_{toy_byte_level("gpt-2")};
  GrammarVocabulary vocabulary_{tokenizer_};
  std::mt19937 random_;
  std::shared_ptr<const Schema> schema_;
  Grammar grammar_;
  Grammar::Rule root_ = 0;
};

}  // namespace
}  // namespace trivet

int main() {
  trivet::SchemaProbe probe;
  for (std::string line; std::getline(std::cin, line);)
    std::cout << trivet::json_text(probe.answer(trivet::Json::parse(line))) << '\n';
}
