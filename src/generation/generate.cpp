#include "generation/generate.h"

#include <utility>

namespace trivet {
namespace {

class CallbackListener final : public JobListener {
 public:
  CallbackListener(const std::function<void(const JobOutput&)>& on_output,
                   const std::function<bool()>& is_cancelled,
                   const std::function<void(const PromptProgress&)>& on_progress)
      : on_output_(on_output), is_cancelled_(is_cancelled), on_progress_(on_progress) {}

  void on_prompt_progress(const PromptProgress& progress) override {
    if (on_progress_) on_progress_(progress);
  }
  void on_output(JobOutput output) override { on_output_(output); }
  void on_end(const JobEnd& job_end) override { end = job_end; }
  bool is_cancelled() const noexcept override { return is_cancelled_ && is_cancelled_(); }

  JobEnd end;

 private:
  const std::function<void(const JobOutput&)>& on_output_;
  const std::function<bool()>& is_cancelled_;
  const std::function<void(const PromptProgress&)>& on_progress_;
};

}  // namespace

JobEnd generate(Batcher& batcher, Job job, const std::function<void(const JobOutput&)>& on_output,
                const std::function<bool()>& is_cancelled,
                const std::function<void(const PromptProgress&)>& on_progress) {
  check_prompt(batcher.engine(), job.prompt, job.tiles);
  const auto listener = std::make_shared<CallbackListener>(on_output, is_cancelled, on_progress);
  job.listener = listener;
  batcher.add(std::move(job));
  try {
    while (!batcher.is_idle()) batcher.step();
  } catch (...) {
    batcher.end_all(std::current_exception());
    throw;
  }
  batcher.keep_latest_prefix_only();
  if (listener->end.failure) std::rethrow_exception(listener->end.failure);
  return listener->end;
}

}  // namespace trivet
