// The scheduler's thread, and the threads that call it.
#include "generation/scheduler.h"

#include <thread>

#include "fixtures/evaluation.h"
#include "fixtures/faulty_device.h"
#include "fixtures/recorder.h"
#include "fixtures/tiny_model.h"

namespace trivet::test {
namespace {

std::shared_ptr<Recorder> submit(Scheduler& scheduler, const std::vector<Token>& prompt, int max_tokens,
                                 int cancel_after = 0) {
  auto recorder = std::make_shared<Recorder>();
  recorder->cancel_after = cancel_after;
  scheduler.submit(greedy_job(prompt, max_tokens, recorder));
  return recorder;
}

/// Holds the scheduler's thread in its first token until it is opened.
class Gate final : public JobListener {
 public:
  void on_output(JobOutput /*output*/) override {
    entered.set_value();
    opened.get_future().wait();
    if (then) then();
  }

  void on_end(const JobEnd& /*end*/) override {}
  bool is_cancelled() const noexcept override { return false; }

  std::promise<void> entered;
  std::promise<void> opened;
  std::function<void()> then;
};

std::shared_ptr<Gate> hold(Scheduler& scheduler) {
  auto gate = std::make_shared<Gate>();
  const std::future<void> entered = gate->entered.get_future();
  scheduler.submit({.prompt = {1}, .max_tokens = 1, .listener = gate});
  entered.wait();
  return gate;
}

TEST(Scheduler, AnswersManyThreadsAndLeaksNoPage) {
  Engine engine(Model(tiny_model({.architecture = "qwen35"})), cpu(), cpu(),
                {.context = 160, .sequences = 4, .threads = 2});
  const int all_pages = engine.free_pages();
  {
    Scheduler scheduler(engine, 100);
    std::vector<std::jthread> clients;
    for (int client = 0; client < 8; ++client) {
      clients.emplace_back([&scheduler, client] {
        for (int i = 0; i < 10; ++i) {
          const bool leaves = (client + i) % 5 == 0;
          const auto reply = submit(scheduler, random_tokens(5 + 7 * i, client % 3), 20, leaves ? 4 : 0);
          EXPECT_EQ(reply->end.get().stop, leaves ? StopReason::Cancelled : StopReason::TokenLimit);
          EXPECT_EQ(reply->choices.size(), leaves ? 4U : 20U);
          EXPECT_LE(scheduler.stats().running, 4);
        }
      });
    }
  }
  EXPECT_EQ(engine.free_pages(), all_pages);
}

TEST(Scheduler, RefusesBadPromptsAndAFullQueueAtOnce) {
  Engine engine(Model(tiny_model()), cpu(), cpu(), {.context = 64});
  Scheduler scheduler(engine, 1);
  EXPECT_THAT([&] { submit(scheduler, {}, 1); }, fails_with("empty"));
  EXPECT_THAT([&] { submit(scheduler, {301}, 1); }, fails_with("token id 301"));
  EXPECT_THROW(submit(scheduler, random_tokens(65), 1), ContextFull);

  const auto gate = hold(scheduler);
  const auto waiting = submit(scheduler, {2}, 3);
  EXPECT_THROW(submit(scheduler, {3}, 3), Unavailable);
  gate->opened.set_value();
  EXPECT_EQ(waiting->end.get().generated_tokens, 3);
}

TEST(Scheduler, ALostDeviceFailsEveryJobAndAllThatFollow) {
  FaultyDevice gpu(cpu());
  Engine engine(Model(tiny_model()), gpu, cpu(), {});
  Scheduler scheduler(engine, 4);
  EXPECT_EQ(scheduler.failure(), std::nullopt);
  const auto gate = hold(scheduler);
  const std::array replies{submit(scheduler, {2}, 3), submit(scheduler, {3}, 3)};
  gate->then = [&] { gpu.faults.lost = true; };
  gate->opened.set_value();
  for (const auto& reply : replies) EXPECT_EQ(reply->end.get().error(), "TEST0 was lost");
  EXPECT_EQ(scheduler.failure(), "TEST0 was lost");
  EXPECT_THROW(submit(scheduler, {2}, 3), Unavailable);
}

}  // namespace
}  // namespace trivet::test
