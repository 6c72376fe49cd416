// A model that would reason for ever is made to answer.
#include <gmock/gmock.h>

#include "chat/toy_chat.h"
#include "fixtures/recorder.h"
#include "generation/task.h"

namespace trivet::test {
namespace {

/// The model says the tokens of `script` in turn, and then ends. A token that is forced on it comes between.
Reply reply_within(int budget, ToyTemplate family, std::string_view script, std::string_view fields = "{}") {
  const Metadata metadata = toy_chat_model(family);
  const Tokenizer tokenizer(metadata);
  const ChatFormat format(tokenizer, metadata);
  PreparedChat chat = prepare_toy_chat(format, fields);
  const auto recorder = std::make_shared<Recorder>();
  Task task({.prompt = chat.prompt,
             .sampling = {.temperature = 0},
             .tokenizer = &tokenizer,
             .reader = std::move(chat.reader),
             .filter = std::move(chat.filter),
             .reasoning_budget = budget,
             .listener = recorder},
            static_cast<int>(chat.prompt.size()) + 200);
  task.start();
  for (const Token token : tokenizer.encode(script, {.add_bos = false})) {
    std::vector<float> logits(tokenizer.size());
    logits[token] = 1;
    const Candidate best{token, 1};
    do {
      task.continue_with({.candidates = {&best, 1}, .logits = logits});
      while (task.is_choosing()) task.collect_choice(/*is_idle=*/true);
    } while (task.tokens.back() != token && !task.is_over());
  }
  task.finish(StopReason::EndOfReply);
  EXPECT_EQ(task.end.error(), "");
  Reply reply;
  for (const ReplyEvent& event : recorder->events) reply.add(event);
  return reply;
}

TEST(ReasoningBudget, ClosesThinkTags) {
  EXPECT_EQ(reply_within(3, ToyTemplate::Qwen3, "<think>123456"), (Reply{"123", "456"}));
  EXPECT_EQ(reply_within(0, ToyTemplate::Qwen3, "<think>123456"), (Reply{"", "123456"}));
  EXPECT_EQ(reply_within(-1, ToyTemplate::Qwen3, "<think>123456"), (Reply{"123456", ""}));
  EXPECT_EQ(reply_within(2, ToyTemplate::Qwen35, "123456"), (Reply{"12", "3456"}));
}

TEST(ReasoningBudget, LeavesShorterReasoningAndAnswersAlone) {
  EXPECT_EQ(reply_within(20, ToyTemplate::Qwen3, "<think>12</think>3456"), (Reply{"12", "3456"}));
  EXPECT_EQ(reply_within(0, ToyTemplate::Qwen3, "123456"), (Reply{"", "123456"}));
}

TEST(ReasoningBudget, DoesNotCutACharacter) {
  EXPECT_EQ(reply_within(2, ToyTemplate::Qwen3, "<think>1€23"), (Reply{"1€", "23"}));
}

TEST(ReasoningBudget, MovesHarmonyToItsFinalChannel) {
  EXPECT_EQ(reply_within(3, ToyTemplate::GptOss, "<|channel|>analysis<|message|>123456"),
            (Reply{"123", "456"}));
}

TEST(ReasoningBudget, LeavesHarmonyFreeToCallATool) {
  const std::string tools = R"({"tools": [{"type": "function", "function": {"name": "f"}}]})";
  const std::string reasons = "<|channel|>analysis<|message|>";
  EXPECT_EQ(reply_within(1, ToyTemplate::GptOss,
                         reasons + "1<|channel|>commentary to=functions.f<|message|>{}", tools),
            (Reply{"1", "", {{"f", "{}"}}}));
  EXPECT_EQ(reply_within(1, ToyTemplate::GptOss, reasons + "1" + reasons + "23", tools), (Reply{"1", "23"}));
}

TEST(ReasoningBudget, TheGrammarFollowsTheForcedTokens) {
  const char* json = R"({"response_format": {"type": "json_object"}})";
  EXPECT_EQ(reply_within(2, ToyTemplate::Qwen3, "<think>12{}", json), (Reply{"12", "{}"}));
  EXPECT_EQ(reply_within(2, ToyTemplate::GptOss, "<|channel|>analysis<|message|>12{}", json),
            (Reply{"12", "{}"}));
}

}  // namespace
}  // namespace trivet::test
