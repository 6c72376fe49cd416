// Usage: bench_schemas MODEL. Times what a schema costs with the model's vocabulary, if the whole list of
// allowed tokens is asked for at every token. Sampling seldom needs that within a string.
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "files/model_file.h"
#include "models/import/open_model.h"
#include "text/grammar/grammar_filter.h"
#include "text/grammar/schema/compiler.h"

namespace trivet {
namespace {

struct SchemaCase {
  std::string name;
  Json schema;
  Json answer;
};

std::string prose(int sentences) {
  std::string text = "Tides";
  for (int i = 0; i < sentences; ++i) text += " rise and fall twice a day in the harbour";
  return text;
}

std::vector<SchemaCase> schema_cases() {
  const auto text_with = [](const char* keyword, const Json& limit) {
    return Json{{"type", "string"}, {keyword, limit}};
  };
  const auto list_of = [](const Json& item) {
    return Json{{"type", "array"}, {"items", item}, {"uniqueItems", true}};
  };
  const Json person = parse_json(R"({"type": "object", "required": ["name", "age"], "properties": {
      "name": {"type": "string", "maxLength": 50}, "age": {"type": "integer", "minimum": 0, "maximum": 150},
      "email": {"type": "string", "format": "email"}, "page": {"type": "string", "format": "uri", "maxLength": 2083},
      "seen": {"type": "string", "format": "date-time"}, "owes": {"type": "number", "multipleOf": 0.01}}})");
  Json people;
  Json wide{{"type", "object"}};
  Json filled;
  for (int i = 0; i < 200; ++i) {
    wide["properties"][fmt::format("field_{}", i)] = {{"type", "integer"}};
    filled[fmt::format("field_{}", i * 7 % 200)] = i;
    if (i >= 20) continue;
    people.push_back({{"age", i},
                      {"name", "Ada Byron"},
                      {"email", "ada@example.com"},
                      {"owes", i * 12.25},
                      {"page", "https://example.com/a?b=c"},
                      {"seen", "2024-02-29T12:00:00Z"}});
  }
  return {{"Any text", text_with("minLength", 0), prose(20)},
          {"`maxLength`", text_with("maxLength", 5000), prose(100)},
          {R"(`^(\w+\s?){1,200}$`)", text_with("pattern", R"(^(\w+\s?){1,200}$)"), prose(20)},
          {R"(`^[\p{L} ]{1,1000}$`)", text_with("pattern", R"(^[\p{L} ]{1,1000}$)"), prose(20)},
          {"20 unique objects with formats", list_of(person), people},
          {"An object of 200 members", wide, filled},
          {"Any object, with 200 members", {{"type", "object"}}, filled}};
}

double processor_milliseconds() { return 1e3 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void time_schema(const SchemaCase& test, const Tokenizer& tokenizer, const GrammarVocabulary& vocabulary) {
  const std::vector<Token> tokens = tokenizer.encode(test.answer.dump(2), {.add_bos = false});
  const double start = processor_milliseconds();
  Grammar grammar;
  const Grammar::Rule root = SchemaCompiler(grammar, std::make_shared<Schema>(test.schema, "schema")).value();
  const std::unique_ptr<TokenFilter> filter = vocabulary.filter(std::move(grammar), root);
  const double built = processor_milliseconds();
  const Budget work("the benchmark", INT64_MAX);
  double slowest = 0;
  for (const Token token : tokens) {
    const double before = processor_milliseconds();
    if (!std::ranges::binary_search(filter->allowed(), token)) throw Error("a valid answer is not allowed");
    filter->accept(token);
    slowest = std::max(slowest, processor_milliseconds() - before);
  }
  fmt::print("| {} | {:.1f} | {:.2f} | {:.1f} | {} |\n", test.name, built - start,
             (processor_milliseconds() - built) / static_cast<double>(tokens.size()), slowest,
             work.work_spent() / std::ssize(tokens));
}

}  // namespace
}  // namespace trivet

int main(int count, char** arguments) try {
  if (count != 2) throw trivet::Error("usage: bench_schemas MODEL");
  const trivet::Tokenizer tokenizer(trivet::open_model(arguments[1]).metadata);
  const trivet::GrammarVocabulary vocabulary(tokenizer);
  fmt::print(
      "| Schema, with {} tokens | Building, ms | A token, ms | The slowest, ms | Work for a token "
      "|\n|---|--:|--:|--:|--:|\n",
      tokenizer.size());
  for (const trivet::SchemaCase& test : trivet::schema_cases())
    trivet::time_schema(test, tokenizer, vocabulary);
} catch (const trivet::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
