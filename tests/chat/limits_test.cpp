// Short inputs that ask for much time or memory. docs/limits.md lists the limits.
#include "base/file_test.h"
#include "base/work_budget.h"
#include "chat/toy_chat.h"
#include "files/vocabulary/keys.h"
#include "fixtures/toy_vocabulary.h"
#include "support/repeated.h"
#include "text/tokenizer/hash_index.h"

namespace trivet {
namespace {

/// Far below the product's, to keep the tests quick.
Budget test_budget() { return {"the test", 100'000, 4 << 20}; }

std::string rendered(const std::string& source) { return ChatTemplate(source, {}).render_json("[]").bytes(); }

TEST(Budget, ALeaseCountsUntilItEnds) {
  const Budget budget = test_budget();
  for (int i = 0; i < 3; ++i) {
    const Lease lease(3 << 20);
    EXPECT_ERROR(Lease{lease}, "the test takes more than the limit of 4 MiB");
  }
}

TEST(TemplateLimits, EachIsNamed) {
  const std::string large = "{% set s = 'a' * 1000 * 60000 %}";
  EXPECT_ERROR(rendered(large + "{% for i in range(9) %}{{ 'b' in s }}{% endfor %}"),
               "50000000 units of work");
  EXPECT_ERROR(rendered(large + "{% set t, u, v, w = s ~ 1, s ~ 2, s ~ 3, s ~ 4 %}"), "512 MiB of memory");
  EXPECT_ERROR(rendered(repeated(" ", 2 << 20)), "limit of 1 MiB");
  EXPECT_ERROR(rendered("{{ " + repeated("a", 300) + " }}"), "limit of 256 characters");
  EXPECT_ERROR(rendered("{{ '%.2000000000f' % 1 }}"), "64 MiB");
  EXPECT_ERROR(rendered("{{ strftime_now('%%' * 2000000) }}"), "64 MiB");
  EXPECT_ERROR(rendered("{{ 'a' | map(*(['map'] * 100000)) }}"), "deeper than 100");
}

/// Runs `body` 1,000 times, with a long text and a long list.
void run_loop(const std::string& body) {
  const Budget budget = test_budget();
  rendered("{% set s, n = 'a' * 40000, range(400) %}{% for i in range(1000) %}" + body + "{% endfor %}");
}

TEST(TemplateLimits, WorkOnLargeValuesCounts) {
  for (const std::string expression :
       {"s ~ 1",           "s == s",     "s < s",        "'b' in s",     "s | length",
        "s | upper",       "s | trim",   "s.rfind('b')", "s.split('b')", "s.splitlines()",
        "s.startswith(s)", "s.format()", "s % ()",       "'%.0s' % s",   "{}.get(s)",
        "-1 in n",         "n[1:]",      "n | sum",      "n | tojson",   "n | select('none')"}) {
    EXPECT_ERROR(run_loop("{% set x = " + expression + " %}"), "units of work") << expression;
  }
}

TEST(TemplateLimits, ReachingIntoAListCostsLittle) {
  for (const std::string expression : {"n | length", "n | last", "n[i]", "s is string"})
    EXPECT_NO_THROW(run_loop("{% set x = " + expression + " %}")) << expression;
}

TEST(TemplateLimits, WhatStaysAliveCounts) {
  EXPECT_ERROR(run_loop("{% set kept = namespace(text=s ~ i) %}"), "MiB of memory");
  EXPECT_ERROR(run_loop("{% macro m() %}{{ s }}{{ m() }}{% endmacro %}{{ m() }}"), "MiB of memory");
}

TEST(TemplateLimits, SearchingTakesLinearTime) {
  EXPECT_EQ(rendered("{% set s, t = 'a' * 1000 * 4000, 'a' * 1000 * 1000 ~ 'b' ~ 'a' * 1000 * 1000 %}"
                     "{{ t in s }} {{ s.rfind(t) }} {{ s.rsplit(t) | length }}"),
            "False -1 1");
}

Metadata with_added_tokens(const std::vector<std::string>& spellings) {
  Metadata metadata = toy_byte_level("qwen2");
  metadata.set(tokenizer_keys::kTokens, spellings);
  metadata.set(tokenizer_keys::kTypes,
               std::vector(spellings.size(), static_cast<int64_t>(TokenType::UserDefined)));
  return metadata;
}

TEST(VocabularyLimits, EachIsNamed) {
  EXPECT_ERROR(Tokenizer(with_added_tokens({"a", repeated("a", 4097)})), "4097 bytes, and the limit is 4096");
  EXPECT_ERROR(Tokenizer(with_added_tokens(std::vector(2049, repeated("a", 4096)))), "limit of 8 MiB");
}

TEST(VocabularyLimits, KeysThatWereChosenToCollideAreRefused) {
  HashIndex index(2000);
  for (int32_t position = 0; position < 1024; ++position) index.add(7, position);
  EXPECT_EQ(index.find(7, [](int32_t position) { return position == 1023; }), 1023);
  EXPECT_ERROR(index.add(7, 1024), "more than 1024");
}

TEST(VocabularyLimits, AControlTokenThatStandsForAByteIsNoMarkup) {
  Metadata metadata = toy_sentence_piece();
  metadata.set(tokenizer_keys::kTokens, std::vector<std::string>{"<s>", "</s>"});
  metadata.set(tokenizer_keys::kScores, std::vector<double>(2));
  metadata.set(tokenizer_keys::kUnknown, int64_t{kToyBos});
  metadata.erase(tokenizer_keys::kTypes);
  const Tokenizer tokenizer(metadata);
  EXPECT_EQ(GrammarVocabulary(tokenizer).markup("a</s>"), std::string("a") + kControlMark + "</s>");
}

class RequestLimits : public testing::Test {
 protected:
  PreparedChat with_schema(const std::string& schema) const {
    return prepare_toy_chat(format_,
                            R"({"response_format": {"type": "json_object", "schema": )" + schema + "}}");
  }

  Metadata metadata_ = toy_chat_model(ToyTemplate::Qwen3);
  Tokenizer tokenizer_{metadata_};
  ChatFormat format_{tokenizer_, metadata_};
};

TEST_F(RequestLimits, WorkOnASchemaCounts) {
  const std::string names = "[" + repeated(R"("a", )", 2000) + R"("a"])";
  std::string members;
  for (int i = 0; i < 1000; ++i) members += "\"" + std::to_string(i) + "\": true, ";
  const std::string choices = repeated(R"({"oneOf": [{"$ref": "#/names"}, {"type": "null"}]}, )", 1000);
  for (const std::string& schema :
       {R"({"required": )" + names + R"(, "properties": {)" + members + R"("a": true}})",
        R"({"names": {"enum": )" + names + R"(}, "anyOf": [)" + choices + "true]}"}) {
    const Budget budget = test_budget();
    EXPECT_ERROR(with_schema(schema), "units of work");
  }
}

TEST_F(RequestLimits, WorkOnMatchingCounts) {
  const PreparedChat chat = with_schema(R"({"type": "string", "pattern": "^(.?){20000}$"})");
  chat.filter->accept(tokenizer_.encode("\"", {.add_bos = false}).front());
  const Budget budget = test_budget();
  EXPECT_ERROR(chat.filter->allowed(), "units of work");
}

TEST_F(RequestLimits, ACallIsReadAfterAnyNumberOfMalformedOnes) {
  const std::string call = R"(<tool_call>{"name": "f"}</tool_call>)";
  const auto read = [&](const std::string& text) {
    return read_whole_reply(*prepare_toy_chat(format_, R"({"tools": [{"function": {"name": "f"}}]})").reader,
                            tokenizer_.encode(text, {.add_bos = false}));
  };
  const std::string few = repeated("<tool_call></tool_call>", 10);
  EXPECT_EQ(read(few + call), (Reply{"", few, {{"f", "{}"}}}));
  const std::string many = repeated(few, 500);
  EXPECT_EQ(read(many + call), (Reply{"", many, {{"f", "{}"}}}));
}

}  // namespace
}  // namespace trivet
