#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <vector>

#include "generation/job.h"

namespace trivet::test {

/// Notes what a job is told. `end` makes that visible to another thread.
class Recorder final : public JobListener {
 public:
  bool on_token(const Choice& choice) override {
    choices.push_back(choice);
    if (++count == cancel_after) cancelled = true;
    return true;
  }

  void on_end(const JobEnd& job_end) noexcept override { promise_.set_value(job_end); }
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
