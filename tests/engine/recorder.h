#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <vector>

#include "generation/job.h"

namespace trivet::test {

/// Notes what a job is told. `end` makes that visible to another thread.
class Recorder final : public JobListener {
 public:
  void on_output(JobOutput output) override {
    events.insert(events.end(), output.events.begin(), output.events.end());
    if (!output.choice) return;
    choices.push_back(*output.choice);
    if (++count == cancel_after) cancelled = true;
    if (after_token) after_token();
  }

  void on_end(const JobEnd& job_end) override { promise_.set_value(job_end); }
  bool is_cancelled() const noexcept override { return cancelled; }

  bool has_ended() const { return end.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }

  std::vector<Token> tokens() const {
    std::vector<Token> all;
    for (const Choice& choice : choices) all.push_back(choice.token);
    return all;
  }

  std::vector<float> logprobs() const {
    std::vector<float> all;
    for (const Choice& choice : choices) all.push_back(choice.logprob);
    return all;
  }

  std::vector<Choice> choices;
  std::vector<ReplyEvent> events;
  std::function<void()> after_token;
  std::atomic<int> count = 0;
  std::atomic<bool> cancelled = false;
  int cancel_after = 0;

 private:
  std::promise<JobEnd> promise_;

 public:
  const std::shared_future<JobEnd> end = promise_.get_future();
};

inline Job greedy_job(std::vector<Token> prompt, int max_tokens, std::shared_ptr<Recorder> recorder) {
  return {.prompt = std::move(prompt),
          .max_tokens = max_tokens,
          .sampling = {.temperature = 0},
          .top_logprobs = 0,
          .listener = std::move(recorder)};
}

}  // namespace trivet::test
