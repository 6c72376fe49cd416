// What is learned from templates: made-up ones, and those that llama.cpp ships.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/os/environment.h"
#include "chat/reply_grammar.h"
#include "chat/reply_replay.h"
#include "fixtures/toy_vocabulary.h"

namespace trivet {
namespace {

const std::string kPlainTurns = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}";

struct LearnedModel {
  explicit LearnedModel(const std::string& source, const std::vector<std::string>& controls = {})
      : metadata(toy_chat_model(source, controls)) {}

  Metadata metadata;
  Tokenizer tokenizer{metadata};
  Dialect dialect{tokenizer, ChatTemplate::of(metadata)};
};

TEST(Dialect, TheSourceOfATemplateSaysNothing) {
  const LearnedModel model("{# tools <tool_call> <function= [THINK] #}" + kPlainTurns);
  EXPECT_FALSE(model.dialect.lists_tools() || model.dialect.writes_calls());
  EXPECT_EQ(model.dialect.warning(), "");
  EXPECT_EQ(model.dialect.think_tags().open, "");
}

TEST(Dialect, AnExampleInTheInstructionsIsFollowed) {
  const std::array calls{ToolCall{"f", R"({"a":"b"})"}};
  for (const auto& [example, tag] : std::vector<std::pair<std::string, std::string>>{
           {"<tool_call></tool_call> so: <tool_call>\n{\"name\": NAME}\n</tool_call>", R"({"name": "f")"},
           {"<tool_call>\n<function=NAME>\n<parameter=KEY>", "<parameter=a>"},
           {"<tool_call><function-name><arg_key>KEY</arg_key>", "<arg_key>a"},
           {"<|tool_call|> and a list", "<|tool_call|>["}}) {
    const LearnedModel model("{% if tools %}{{ tools | tojson }} Write " + example + "{% endif %}" +
                             kPlainTurns);
    EXPECT_TRUE(model.dialect.lists_tools() && !model.dialect.writes_calls()) << example;
    EXPECT_THAT(model.dialect.write_calls(calls), testing::HasSubstr(tag));
  }
  const std::array large{ToolCall{"f", R"({"a":123456789012345678901})"}};
  EXPECT_THAT(LearnedModel(kPlainTurns).dialect.write_calls(large),
              testing::HasSubstr("123456789012345678901"));
  const LearnedModel lfm2("{{ tools | tojson }}" + kPlainTurns, {"<|tool_call_start|>"});
  EXPECT_THAT(lfm2.dialect.write_calls(calls), testing::HasSubstr(R"([f(a="b")])"));
}

TEST(Dialect, ASyntaxThatIsOnlyLikeOursIsUnknown) {
  for (const std::string call :
       {"<tool_call>{{ c.function.name }}|{{ c.function.arguments | tojson }}</tool_call>",
        "<calls><tool_call>{{ c.function | tojson }}</tool_call></calls>",
        "<tool_call>{{ c.function | tojson | replace('&', '&amp;') }}</tool_call>"}) {
    const LearnedModel model(
        "{{ tools | tojson }}{% for m in messages %}{{ m.content }}{% for c in m.tool_calls %}" + call +
        "{% endfor %}{% endfor %}");
    EXPECT_THAT(model.dialect.warning(), testing::HasSubstr("unknown")) << call;
    EXPECT_FALSE(model.dialect.lists_tools() || model.dialect.writes_calls());
  }
}

/// The grammar of a forced call has JSON for these templates' own lists or strings, another header, or no
/// comma between calls.
const std::set<std::string> kForcedOtherwise{"fireworks-ai-llama-3-firefunction-v2",
                                             "ByteDance-Seed-OSS",
                                             "google-gemma-4-31B-it",
                                             "LFM2.5-8B-A1B",
                                             "LFM2.5-VL",
                                             "llm-jp-llm-jp-4.1-8b-thinking",
                                             "openbmb-MiniCPM5-1B"};

/// Every other template that writes calls must have them read back.
const std::set<std::string> kUnknownSyntaxes{"CohereForAI-c4ai-command-r-plus-tool_use",
                                             "GigaChat3-10B-A1.8B",
                                             "Kimi-K3",
                                             "MiniMax-M3",
                                             "meetkai-functionary-medium-v3.2",
                                             "thinkingmachines-Inkling",
                                             "thinkingmachines-Inkling-2-Small"};

/// A model ends its turn with a token, which no reader sees.
std::string without_end_of_turn(const std::string& text) {
  size_t end = text.size();
  for (const char* token : {"</s>",
                            "<|im_end|>",
                            "<|eot_id|>",
                            "<|eom_id|>",
                            "<｜end▁of▁sentence｜>",
                            "<|END_OF_TURN_TOKEN|>",
                            "<seed:eos>",
                            "[e~[",
                            "<end_of_sentence>",
                            "<|message_sep|>",
                            "<SPECIAL_12>",
                            "<sep>",
                            "<|end_of_text|>",
                            "<|role_end|>",
                            "</assistant>",
                            "<｜hy_eos",
                            "<|calls|>",
                            "<|tool_response>",
                            "\n<|end|>",
                            "<|ifm|im_end|>",
                            "<|eot|>",
                            "<|call|>"}) {
    end = std::min(end, text.find(token));
  }
  return text.substr(0, end);
}

/// A template of llama.cpp's, and what it makes of an assistant's turn.
class ShippedTemplate {
 public:
  explicit ShippedTemplate(const std::filesystem::path& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    source_ = text.str();
  }

  const std::string& source() const { return source_; }

  /// The turn's calls, as the model would write them after the prompt. Empty if the template writes none.
  std::string written(std::span<const ToolCall> calls) const {
    for (const bool as_text : {false, true}) {
      Json turn{{"role", "assistant"}, {"content", as_text ? Json() : Json("")}, {"reasoning_content", ""}};
      for (const auto& [name, arguments] : calls) {
        turn["tool_calls"].push_back(
            {{"id", "a1B2c3D4e"},
             {"type", "function"},
             {"function",
              {{"name", name}, {"arguments", as_text ? Json(arguments) : parse_json(arguments)}}}});
      }
      const std::string text = after_question({turn});
      if (text.find("Rade") == std::string::npos) continue;
      const std::string prompt = after_question({});
      const size_t common = std::ranges::mismatch(text, prompt).in1 - text.begin();
      const size_t tag = text.substr(0, common).rfind('<');
      const bool is_in_tag = tag != std::string::npos && text.find('>', tag) >= common;
      return text.substr(is_in_tag ? tag : common);
    }
    return "";
  }

 private:
  std::string after_question(const std::vector<Json>& turns) const {
    Json messages = parse_json(R"([{"role": "user", "content": "Tides?"}])");
    for (const Json& turn : turns) messages.push_back(turn);
    const std::string variables =
        R"({"bos_token": "<s>", "eos_token": "</s>", "functions": "", "datetime": "",
        "tools": [{"type": "function", "function":
        {"name": "f", "description": "", "parameters": {"type": "object", "required": [], "properties": {}}}}]})";
    try {
      const std::string text =
          ChatTemplate(source_, {}).render_json(json_text(messages), {turns.empty(), variables}).bytes();
      return text.substr(text.rfind("Tides?") + 1);
    } catch (const Error&) {
      return "";
    }
  }

  std::string source_;
};

std::vector<std::string> tags_like_control_tokens(const std::string& text) {
  static const std::regex kTag(
      R"(<\|[^<> ]+>|<\w+\|>|\[/?[A-Z_]+\]|<｜tool[^<> ]+｜>|｜DSML｜|</?(think|tool_call|arg_key|arg_value)>)");
  const std::set<std::string> tags(std::sregex_token_iterator(text.begin(), text.end(), kTag), {});
  return {tags.begin(), tags.end()};
}

/// The grammar of a forced call must not push a model off the form that it was trained on.
void expect_admitted(const LearnedModel& model, std::string_view text) {
  const std::string_view close = model.dialect.think_tags().close;
  if (!close.empty() && text.find(close) != std::string_view::npos)
    text.remove_prefix(text.find(close) + close.size());
  const GrammarVocabulary vocabulary(model.tokenizer);
  const Tool tool{
      "f", std::make_shared<const Json>(parse_json(R"({"properties": {"count": {"type": "integer"}}})"))};
  const auto filter =
      prepare_reply(model.dialect, vocabulary, {}, {{.tools = {tool}, .must_call = true}}).filter;
  const std::vector<Token> tokens = model.tokenizer.encode(text, {.add_bos = false});
  for (const Token& token : tokens) {
    ASSERT_TRUE(filter->allows(token)) << model.tokenizer.decode({tokens.data(), &token + 1});
    filter->accept(token);
  }
  EXPECT_TRUE(filter->allows(kToyEos)) << text;
}

TEST(Dialect, EachShippedTemplatesCallsAreReadBackOrSaidToBeUnknown) {
  const std::optional<std::string> folder = environment_variable("TRIVET_TEST_LLAMA_CPP");
  if (!folder) GTEST_SKIP() << "TRIVET_TEST_LLAMA_CPP does not name llama.cpp's source";
  const std::vector<ToolCall> both{
      {"f", R"({"count":12,"list":[true,{"k":"1"}],"text":"Rade d\"é\" <b>\n😀 {x}"})"},
      {"f", R"({"text":"12"})"}};
  int read_back = 0;
  std::set<std::string> unknown;
  for (const auto& entry : std::filesystem::directory_iterator(*folder + "/models/templates")) {
    if (entry.path().extension() != ".jinja") continue;
    const std::string name = entry.path().stem();
    SCOPED_TRACE(name);
    const ShippedTemplate shipped(entry.path());
    const bool writes_both = shipped.written(both).size() > shipped.written(std::span(both).first(1)).size();
    const std::span<const ToolCall> calls = std::span(both).first(writes_both ? 2 : 1);
    if (shipped.written(calls).empty()) continue;
    const std::string text = without_end_of_turn(shipped.written(calls));
    if (!LearnedModel(shipped.source()).dialect.warning().empty()) {
      unknown.insert(name);
      continue;
    }
    for (const std::vector<std::string>& controls : {{}, tags_like_control_tokens(text)}) {
      const LearnedModel model(shipped.source(), controls);
      EXPECT_EQ(replay(model.metadata, text), (Reply{.calls = {calls.begin(), calls.end()}}));
      if (!kForcedOtherwise.contains(name)) expect_admitted(model, text);
    }
    ++read_back;
  }
  EXPECT_EQ(read_back, 62);
  EXPECT_EQ(unknown, kUnknownSyntaxes);
}

}  // namespace
}  // namespace trivet
