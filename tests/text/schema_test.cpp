// What the probe of the Python tests cannot reach: tagged arguments, members' types, and the work for a
// token.
#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/file_test.h"
#include "fixtures/toy_vocabulary.h"
#include "support/repeated.h"
#include "text/grammar/grammar_filter.h"
#include "text/grammar/schema/compiler.h"

namespace trivet {
namespace {

std::shared_ptr<const Schema> schema_of(std::string_view json) {
  return std::make_shared<const Schema>(parse_json(json), "schema");
}

class SchemaGrammar : public testing::Test {
 protected:
  std::unique_ptr<TokenFilter> value_filter(std::string_view json) const {
    Grammar grammar;
    const Grammar::Rule root = SchemaCompiler(grammar, schema_of(json)).value();
    return vocabulary_.filter(std::move(grammar), root);
  }

  /// Arguments are written as "name=text;" or "name:json;", with spaces between them.
  bool takes_tagged(std::string_view json, std::string_view text) const {
    Grammar grammar;
    const auto argument = [&](Grammar::Rule name, Grammar::Rule value, bool is_bare) {
      return grammar.sequence({name, grammar.literal(is_bare ? "=" : ":"), value, grammar.literal(";")});
    };
    const Grammar::Rule root =
        SchemaCompiler(grammar, schema_of(json)).tagged_arguments({argument, grammar.literal(" "), "=", ";"});
    const std::unique_ptr<TokenFilter> filter = vocabulary_.filter(std::move(grammar), root);
    return write(*filter, text) && filter->allows(kToyEos);
  }

  /// Asks for the whole mask at each token, as sampling may.
  bool write(TokenFilter& filter, std::string_view text) const {
    for (const Token token : tokenizer_.encode(text, {.add_bos = false})) {
      if (!std::ranges::binary_search(filter.allowed(), token)) return false;
      filter.accept(token);
    }
    return true;
  }

  Tokenizer tokenizer_{toy_byte_level("gpt-2")};
  GrammarVocabulary vocabulary_{tokenizer_};
};

TEST_F(SchemaGrammar, TaggedArgumentsComeInAnyOrderAndOnce) {
  constexpr std::string_view kSchema = R"({"required": ["n"], "additionalProperties": false, "properties": {
      "n": {"type": "integer"}, "s": {"anyOf": [{"type": "string", "pattern": "^<"}, {"type": "null"}]}}})";
  for (const char* good : {"n:1;", "s=<\"é\n; n:1;", "n:1; s:null;"})
    EXPECT_TRUE(takes_tagged(kSchema, good)) << good;
  for (const char* bad : {"", "s=<;", "n:1; n:1;", "n=1;", "n:1; s=a;", "n:1; s=<;;", "n:1; x=a;"})
    EXPECT_FALSE(takes_tagged(kSchema, bad)) << bad;
}

TEST_F(SchemaGrammar, TaggedArgumentsKeepToOneAlternative) {
  constexpr std::string_view kSchema = R"({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]})";
  EXPECT_TRUE(takes_tagged(kSchema, "b:[1]; c=x;"));
  EXPECT_FALSE(takes_tagged(kSchema, "b:[1]; a=x;"));
}

TEST_F(SchemaGrammar, AnAmbiguousCountTakesLittleWork) {
  const auto filter = value_filter(R"({"type": "string", "pattern": "^(\\w+\\s?){1,200}$"})");
  const Budget budget("the test", 200 * 10'000);
  EXPECT_TRUE(write(*filter, "\"" + repeated("word ", 200)));
  EXPECT_FALSE(write(*filter, "x"));
}

TEST_F(SchemaGrammar, ACostlyPatternUsesUpItsOwnAllowance) {
  const auto filter = value_filter(R"({"type": "string", "pattern": "^(.?){20000}$"})");
  EXPECT_ERROR(write(*filter, "\"" + repeated("xy", 1000)), "the schema is too costly");
}

TEST(SchemaMembers, TypesAreFoundThroughReferencesAndAlternatives) {
  const auto schema =
      schema_of(R"({"$defs": {"n": {"type": ["integer", "string"], "minimum": 5}}, "minLength": "flaw",
      "allOf": [{"properties": {"a": {"anyOf": [{"$ref": "#/$defs/n"}, {"const": null}], "type": ["number", "null"]}}}]})");
  EXPECT_EQ(schema->member_types("a"), (JsonTypes{JsonType::Integer, JsonType::Null}));
  EXPECT_EQ(schema->member_types("b"), JsonTypes::all());
  EXPECT_TRUE(schema->lists_member("a") && !schema->lists_member("b"));
  EXPECT_TRUE(schema->admits_member("a", "5") && !schema->admits_member("a", "4"));
  EXPECT_ERROR(schema->check("{}"), "'minLength' at schema");
}

}  // namespace
}  // namespace trivet
