#include "text/json/client_json.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "base/file_test.h"
#include "support/repeated.h"

namespace trivet {
namespace {

TEST(ClientJson, GivesWhatTheLibrarysParserGives) {
  for (const char* text :
       {"1", R"("a")", "[]", R"({"z": [1, -2, 0.5, {"b": {}, "a": null}], "y": true, "z": [[]]})",
        R"(["\ud83d\ude00", "\\ud83d", "é\u00e9\n"])"}) {
    EXPECT_EQ(parse_client_json(text)->dump(), Json::parse(text).dump());
  }
}

TEST(ClientJson, HalfACharacterBecomesTheReplacementCharacter) {
  EXPECT_EQ(*parse_client_json(R"(["a\ud83d", "\ude00b", "\ud83d\u0041", "\ud83d\ud83d\ude00"])"),
            Json({"a\uFFFD", "\uFFFDb", "\uFFFDA", "\uFFFD😀"}));
  EXPECT_EQ(*parse_client_json("\"a\xE4\xBD b\xFF\xF0\""), "a\uFFFD b\uFFFD\uFFFD");
}

TEST(ClientJson, NumbersUnderOneKeyKeepTheirSpelling) {
  const SharedJson json = parse_client_json(R"({"a": 1.50, "b": {"a": [1.50, 123456789012345678901]}})", "b");
  EXPECT_EQ(verbatim_json_text(*json), R"({"a": 1.5, "b": {"a": [1.50, 123456789012345678901]}})");
}

TEST(ClientJson, ARefusalNamesItsCause) {
  EXPECT_ERROR(parse_client_json(R"({"a": [1, )"), "not valid");
  EXPECT_ERROR(parse_client_json(repeated("[", 100)), "nested");
  EXPECT_ERROR(parse_client_json("[" + std::string(3'000'000, ',')), "values");
}

}  // namespace
}  // namespace trivet
