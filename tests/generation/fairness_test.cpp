// One job's length, filter or failure does not hold up or harm another.
#include <future>

#include "fixtures/batcher_harness.h"
#include "fixtures/faulty_device.h"
#include "support/compare.h"

namespace trivet::test {
namespace {

/// How many steps it takes until the job has ended.
int steps_until_end(BatcherHarness& harness, const Recorder& job) {
  int steps = 0;
  for (; !job.has_ended(); ++steps) harness.batcher.step();
  return steps;
}

TEST(Fairness, ShortPromptsOvertakeALongOneWithoutStarvingIt) {
  for (const bool is_deterministic : {false, true}) {
    SCOPED_TRACE(is_deterministic);
    BatcherHarness harness(
        "llama", {.context = 512, .micro_batch = 16, .sequences = 4, .deterministic = is_deterministic});
    const std::vector<Token> prompt = random_tokens(160);
    const auto alone = harness.answer(prompt, 1, [](Job& job) { job.cache_scope.reset(); });
    const auto longer = harness.add(prompt, 1);
    harness.batcher.step();
    EXPECT_EQ(steps_until_end(harness, *harness.add(random_tokens(5, 2), 1)), 1);

    // Short prompts keep coming faster than they can be read.
    for (int step = 0; step < 160 / 8; ++step) {
      harness.add(random_tokens(15, 3 + step), 1);
      harness.add(random_tokens(15, 100 + step), 1);
      harness.batcher.step();
    }
    ASSERT_TRUE(longer->has_ended());
    EXPECT_TRUE(!is_deterministic || same_bits(longer->logprobs(), alone->logprobs()));
  }
}

TEST(Fairness, TheBudgetGoesToTheShortestAndHalfOfItToTheOldest) {
  using testing::ElementsAre;
  const auto shares = [](std::vector<int> unread, bool whole_chunks = false) {
    return share_prompt_budget(unread, 100, whole_chunks);
  };
  EXPECT_THAT(shares({500, 500}), ElementsAre(100, 0));
  EXPECT_THAT(shares({500, 300, 10}), ElementsAre(50, 40, 10));
  EXPECT_THAT(shares({500, 900, 10}), ElementsAre(90, 0, 10));
  EXPECT_THAT(shares({20, 500, 30}), ElementsAre(20, 50, 30));
  EXPECT_THAT(shares({500, 500}, true), ElementsAre(100, 0));
  EXPECT_THAT(shares({500, 300, 10, 400}, true), ElementsAre(100, 100, 10, 0));
}

TEST(Fairness, RepliesGetAShareOfALongPromptsTime) {
  DecodeShare share;
  share.add_prompt_time(5);
  int steps = 0;
  for (; share.is_owed(); ++steps) share.add_decode_time(0.125);
  EXPECT_EQ(steps, 10);
}

TEST(Fairness, LargeStepsDoNotMakeALongPromptShort) {
  for (const int micro_batch : {kDefaultMicroBatch, kOffloadMicroBatch}) {
    EXPECT_FALSE(is_long_prompt(2048, micro_batch));
    EXPECT_TRUE(is_long_prompt(2049, micro_batch));
  }
  EXPECT_TRUE(is_long_prompt(65, 16));
}

TEST(Fairness, AShortJobPassesOneThatWaitsForPagesAndLaterMakesWayForIt) {
  BatcherHarness harness("llama", {.context = 320, .sequences = 3});
  const auto first = harness.add(random_tokens(150), 20);
  const auto longer = harness.add(random_tokens(300, 2), 2);
  harness.batcher.step();
  EXPECT_EQ(steps_until_end(harness, *harness.add(random_tokens(5, 3), 1)), 1);
  EXPECT_EQ(harness.batcher.stats().waiting, 1);

  const std::vector<Token> prompt = random_tokens(70, 4);
  const auto lasting = harness.add(prompt, 40);
  steps_until_end(harness, *first);
  EXPECT_GT(lasting->count, 10);
  EXPECT_EQ(steps_until_end(harness, *longer), 1);
  harness.finish();
  EXPECT_EQ(lasting->count, 40);
  expect_greedy("llama", prompt, *lasting);
}

/// Allows one token, after doing what it is given.
class Obstacle final : public TokenFilter {
 public:
  explicit Obstacle(std::function<void()> in_allowed) : in_allowed_(std::move(in_allowed)) {}
  bool allows(Token /*token*/) override { return false; }
  void accept(Token /*token*/) override {}

  std::vector<Token> allowed() override {
    in_allowed_();
    return {7};
  }

 private:
  std::function<void()> in_allowed_;
};

BatcherHarness::Change with_obstacle(const std::function<void()>& in_allowed) {
  return [in_allowed](Job& job) { job.filter = std::make_unique<Obstacle>(in_allowed); };
}

TEST(Fairness, OthersGoOnWhileAFilterIsStuck) {
  BatcherHarness harness("llama", {.sequences = 3});
  std::promise<void> release;
  const BatcherHarness::Change stuck =
      with_obstacle([released = release.get_future().share()] { released.wait(); });
  const auto slow = harness.add({1, 2}, 3, stuck);
  const auto cancelled = harness.add({1, 2}, 3, stuck);
  const auto plain = harness.add({3, 4}, 10);
  harness.batcher.step();
  cancelled->cancelled = true;
  steps_until_end(harness, *plain);
  EXPECT_EQ(slow->count, 0);
  release.set_value();
  harness.finish();
  EXPECT_EQ(slow->tokens(), std::vector<Token>(3, 7));
  EXPECT_EQ(cancelled->end.get().generated_tokens, 0);
  expect_greedy("llama", {3, 4}, *plain);
}

TEST(Fairness, AnExceptionFromAFilterOrAListenerFailsItsOwnJob) {
  BatcherHarness harness("llama", {.sequences = 4});
  const auto exhausted = harness.add({1, 2}, 8, with_obstacle([] { throw std::bad_alloc(); }));
  const auto refused = harness.add({1, 2}, 8, with_obstacle([] { throw Error("too costly"); }));
  const auto deaf = harness.add({1, 2}, 8);
  deaf->after_token = [] { throw std::bad_alloc(); };
  const auto plain = harness.answer({3, 4}, 8);
  EXPECT_EQ(exhausted->end.get().error(), "out of memory");
  EXPECT_EQ(refused->end.get().error(), "too costly");
  EXPECT_EQ(deaf->end.get().error(), "out of memory");
  EXPECT_EQ(plain->count, 8);
  expect_greedy("llama", {3, 4}, *plain);
}

TEST(Fairness, AStepThatRunsOutOfMemoryCostsTheCacheAndThenTheYoungestJob) {
  FaultyDevice gpu(cpu());
  BatcherHarness harness(tiny_model(), {{&gpu}, &cpu()}, {.sequences = 2});
  const auto older = harness.add({1, 2}, 8);
  const auto younger = harness.add({3, 4}, 8);
  harness.batcher.step();
  gpu.faults.failing_downloads = 2;
  harness.finish();
  EXPECT_EQ(younger->end.get().error(), "out of memory");
  EXPECT_EQ(older->count, 8);
  expect_greedy("llama", {1, 2}, *older);
}

}  // namespace
}  // namespace trivet::test
