// From chosen tokens to a listener's events: end tokens, padding ids and stop strings.
#include "generation/task.h"

#include "files/vocabulary/keys.h"
#include "fixtures/evaluation.h"
#include "fixtures/recorder.h"
#include "fixtures/toy_vocabulary.h"

namespace trivet::test {
namespace {

using Events = std::vector<ReplyEvent>;
using EventKind = ReplyEvent::Kind;

class TaskTest : public testing::Test {
 protected:
  /// Runs a job whose model says these tokens.
  JobEnd say(const std::vector<Token>& tokens, Job job = {}) {
    recorder_ = std::make_shared<Recorder>();
    job.sampling = {.temperature = 0};
    job.tokenizer = &tokenizer_;
    job.reader = plain_reader(tokenizer_);
    job.listener = recorder_;
    Task task(std::move(job), static_cast<int>(tokens.size()));
    task.start();
    for (const Token token : tokens) {
      const Candidate best{token, 1};
      if (!task.is_over()) task.continue_with({.candidates = {&best, 1}});
    }
    EXPECT_TRUE(task.is_over());
    return task.end;
  }

  std::string heard() const {
    std::string text;
    for (const ReplyEvent& event : recorder_->events) text += event.text;
    return text;
  }

  std::vector<Token> spelled(std::string_view text) const {
    return tokenizer_.encode(text, {.add_bos = false});
  }

  const Tokenizer tokenizer_{toy_byte_level("gpt-2")};
  std::shared_ptr<Recorder> recorder_;
};

TEST_F(TaskTest, AnEndTokenEndsTheReplyAndAPaddingIdIsNoText) {
  const std::vector<Token> tokens{spelled("x")[0], tokenizer_.size() + 5, kToyEos, spelled("y")[0]};
  const JobEnd end = say(tokens);
  EXPECT_EQ(end.stop, StopReason::EndOfReply);
  EXPECT_EQ(end.generated_tokens, 3);
  EXPECT_EQ(heard(), "x");
  EXPECT_EQ(say(tokens, {.ignores_end = true}).stop, StopReason::ContextFull);
  EXPECT_EQ(heard(), "xy");
}

TEST_F(TaskTest, TellsWhichStopStringEndedTheReply) {
  const JobEnd end = say(spelled("one; two. three"), {.stop_strings = {"three", "", "o. t", "e;x"}});
  EXPECT_EQ(end.stop, StopReason::EndOfReply);
  EXPECT_EQ(end.stop_string, "o. t");
  EXPECT_EQ(heard(), "one; tw");
  EXPECT_EQ(say(spelled("the end"), {.stop_strings = {"ends"}}).stop_string, "");
  EXPECT_EQ(heard(), "the end");
}

TEST(ConstrainedSampler, NeverTakesASuppressedToken) {
  Metadata metadata = toy_byte_level("gpt-2");
  metadata.set(tokenizer_keys::kSuppressed, std::vector<int64_t>{3, 1});
  const Tokenizer tokenizer(metadata);
  const std::vector<float> logits{0, 9, 5, 8};
  const std::vector<Candidate> best{{1, 9}, {3, 8}, {2, 5}};
  for (const size_t brought : {1, 3}) {
    ConstrainedSampler sampler({.sampling = {.temperature = 0}, .tokenizer = &tokenizer});
    EXPECT_EQ(
        sampler.choose({.candidates = std::span(best).first(brought), .logits = logits}, {}).value().token,
        2);
  }
}

TEST(ConstrainedSampler, LeavesAPenaltyOverALongPromptToAnotherThread) {
  const std::vector<float> logits{0, 9, 8};
  const std::vector<Candidate> best{{1, 9}, {2, 8}, {0, 0}};
  const Prediction prediction{.candidates = best, .logits = logits};
  const std::vector<Token> prompt(5000, 1);
  for (const SamplerSettings& settings :
       {SamplerSettings{.temperature = 0, .dry = {.multiplier = 1, .window = -1}},
        SamplerSettings{.penalty_window = -1, .repeat_penalty = 2, .temperature = 0}}) {
    EXPECT_TRUE(
        ConstrainedSampler({.prompt = {1, 1}, .sampling = settings}).choose(prediction, {prompt.data(), 2}));
    ConstrainedSampler sampler({.prompt = prompt, .sampling = settings});
    EXPECT_EQ(sampler.choose(prediction, prompt, /*forced=*/0).value().token, 0);
    std::optional<Choice> choice = sampler.choose(prediction, prompt);
    ASSERT_TRUE(sampler.is_busy());
    while (!choice) choice = sampler.collect(/*is_idle=*/true);
    EXPECT_EQ(choice.value().token, 2);
  }
}

TEST(StopStrings, ApplyToTheAnswerAloneAndKeepTheOrder) {
  StopStrings stops({"END"});
  const Events unchanged{{EventKind::Reasoning, "END"},
                         {EventKind::Answer, "EN"},
                         {EventKind::CallStart, "END"},
                         {EventKind::CallArguments, "END"},
                         {EventKind::CallEnd, ""}};
  EXPECT_EQ(stops.pass(unchanged, false), unchanged);
  EXPECT_EQ(stops.pass({{EventKind::Answer, "D, END!"}, {EventKind::CallStart, "f"}}, false),
            (Events{{EventKind::Answer, "D, "}}));
  EXPECT_EQ(StopStrings({"END"}).pass({{EventKind::CallAbandoned, "<call END>"}}, false),
            (Events{{EventKind::CallAbandoned, "<call "}}));
}

}  // namespace
}  // namespace trivet::test
