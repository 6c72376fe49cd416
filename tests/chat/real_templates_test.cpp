// Odd requests through each chat template that llama.cpp ships.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "base/error.h"
#include "base/os/environment.h"
#include "chat/odd_chats.h"
#include "chat/toy_chat.h"
#include "files/vocabulary/keys.h"

namespace trivet {
namespace {

/// Those for speech and music call functions of llama.cpp's own, and TranslateGemma's takes a pair of
/// languages in place of a message's text.
bool is_for_chats(const std::string& name) {
  return !name.ends_with("-tts") && name != "google-translategemma-4b-it";
}

std::filesystem::path template_folder() {
  return std::filesystem::path(environment_variable("TRIVET_TEST_LLAMA_CPP").value_or("")) / "models" /
         "templates";
}

/// One empty name if the folder is missing.
std::vector<std::string> chat_template_names() {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(template_folder(), ignored)) {
    if (entry.path().extension() == ".jinja" && is_for_chats(entry.path().stem()))
      names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  if (names.empty()) names.emplace_back();
  return names;
}

class RealTemplate : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam().empty()) GTEST_SKIP() << "TRIVET_TEST_LLAMA_CPP does not name llama.cpp's source";
    std::ostringstream source;
    source << std::ifstream(template_folder() / (GetParam() + ".jinja")).rdbuf();
    const bool is_harmony = source.str().find("<|channel|>commentary") != std::string::npos;
    metadata_ = toy_chat_model(is_harmony ? ToyTemplate::GptOss : ToyTemplate::WithoutTools);
    metadata_.set(tokenizer_keys::kChatTemplate, source.str());
    format_.emplace(tokenizer_.emplace(metadata_), metadata_);
  }

  std::string prompt_for(const std::string& messages, const std::string& more = "") const {
    try {
      const PreparedChat chat = prepare_toy_chat(*format_, R"({"messages": )" + messages + more + "}");
      return tokenizer_->decode(chat.prompt, {.spell_special = true});
    } catch (const Error& error) {
      ADD_FAILURE() << error.what() << "\n" << messages << more;
      return "";
    }
  }

  void expect_every_text(const std::string& messages, const std::string& tools) const {
    const std::string prompt = prompt_for(messages, R"(, "tools": )" + tools);
    const std::string request = messages + tools;
    EXPECT_THAT(prompt, testing::Not(testing::HasSubstr("{'type': 'text'")))
        << "parts are printed as Python values";
    static const std::regex kWord(R"(say\w+)");
    for (std::sregex_iterator word(request.begin(), request.end(), kWord), end;
         word != end && !prompt.empty(); ++word)
      ASSERT_THAT(prompt, testing::HasSubstr(word->str())) << request;
  }

  void expect_plain_chats_unchanged() const {
    const ChatTemplate raw = ChatTemplate::of(metadata_).value();
    for (const std::string messages :
         {R"([{"role": "user", "content": "U"}])",
          R"([{"role": "system", "content": "S"}, {"role": "user", "content": "U"},
                                           {"role": "assistant", "content": "A"}, {"role": "user", "content": "V"}])"}) {
      std::string expected;
      try {
        expected = raw.render_json(messages).bytes();
      } catch (const Error&) {
        continue;
      }
      // A template may print the time of day.
      const std::string prompt = prompt_for(messages);
      if (prompt != raw.render_json(messages).bytes()) {
        EXPECT_EQ(prompt, expected);
      }
    }
  }

  void expect_last_message_continued() const {
    const auto continued = [&](const std::string& members) {
      return prompt_for(R"([{"role": "user", "content": "U"}, {"role": "assistant", )" + members + "}]");
    };
    EXPECT_THAT(continued(R"("content": "Ahoy, ")"), testing::EndsWith("Ahoy, "));
    EXPECT_THAT(continued(R"("content": "Ahoy", "reasoning_content": "Greet.")"), testing::EndsWith("Ahoy"));
    EXPECT_THAT(continued(R"("reasoning_content": "Let me")"), testing::EndsWith("Let me"));
  }

  Metadata metadata_;
  std::optional<Tokenizer> tokenizer_;
  std::optional<ChatFormat> format_;
};

// One test for each, as learning a template takes longer than any of these.
TEST_P(RealTemplate, TakesWhatClientsSend) {
  constexpr unsigned kRandomHistories = 20;
  std::vector<std::string> histories = odd_histories();
  for (unsigned seed = 0; seed < kRandomHistories; ++seed) histories.push_back(random_history(seed));
  for (const std::string& history : histories) {
    expect_every_text(history, "[]");
    expect_every_text(history, plain_tool_list());
  }
  const std::string ask = R"([{"role": "user", "content": "sayAsk"}])";
  for (const std::string& tools : odd_tool_lists()) expect_every_text(ask, tools);
  for (const std::string effort : {"none", "minimal", "low", "medium", "high", "xhigh", "max", "default"})
    EXPECT_THAT(prompt_for(ask, R"(, "reasoning_effort": ")" + effort + "\""), testing::HasSubstr("sayAsk"));

  const std::string payment =
      R"([{"role": "user", "content": "U"}, {"role": "assistant", "tool_calls": [{"function":
      {"name": "tides", "arguments": "{\"n\": 123456789012345678901}"}}]}, {"role": "tool", "content": "T"}])";
  EXPECT_THAT(prompt_for(payment), testing::HasSubstr("123456789012345678901"));
  expect_plain_chats_unchanged();
  expect_last_message_continued();
}

INSTANTIATE_TEST_SUITE_P(LlamaCpp, RealTemplate, testing::ValuesIn(chat_template_names()),
                         [](const testing::TestParamInfo<std::string>& name) {
                           return name.param.empty()
                                      ? "Missing"
                                      : std::regex_replace(name.param, std::regex(R"(\W)"), "_");
                         });

}  // namespace
}  // namespace trivet
