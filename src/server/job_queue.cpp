#include "server/job_queue.h"

#include <mutex>

#include "server/request_log.h"

namespace trivet {
namespace {

/// Receives a job's output on the scheduler's thread, and passes it to the writer on the I/O thread.
class ReplyRelay final : public JobListener {
 public:
  ReplyRelay(std::shared_ptr<Exchange> exchange, ModelLease model, std::shared_ptr<ReplyWriter> writer)
      : exchange_(std::move(exchange)), model_(std::move(model)), writer_(std::move(writer)) {}

  /// The job may have its first output before the thread that submitted it gets here.
  void start_once() {
    const std::scoped_lock lock(mutex_);
    if (!has_started_) post([](ReplyWriter& writer, Responder& responder) { writer.start(responder); });
    has_started_ = true;
  }

  void on_prompt_progress(const PromptProgress& progress) override {
    start_once();
    post([progress](ReplyWriter& writer, Responder& responder) { writer.progress(responder, progress); });
  }

  void on_prompt_token(const Choice& choice) override {
    start_once();
    post([choice](ReplyWriter& writer, Responder& /*responder*/) { writer.score(choice); });
  }

  void on_output(JobOutput output) override {
    start_once();
    post([more = std::move(output)](ReplyWriter& writer, Responder& responder) {
      writer.write(responder, more);
    });
  }

  void on_end(const JobEnd& end) override {
    exchange_->log().add_job(end);
    start_once();
    post([end](ReplyWriter& writer, Responder& responder) { writer.finish(responder, end); });
  }

  bool is_cancelled() const noexcept override { return exchange_->is_abandoned(); }

 private:
  /// The call takes the lease along, since a writer may use the model's tokenizer after the job has ended.
  template <class Call>
  void post(Call call) {
    exchange_->post([model = model_, writer = writer_, work = std::move(call)](Responder& responder) {
      work(*writer, responder);
    });
  }

  std::shared_ptr<Exchange> exchange_;
  ModelLease model_;
  std::shared_ptr<ReplyWriter> writer_;
  std::mutex mutex_;
  bool has_started_ = false;
};

}  // namespace

void JobQueue::submit(Job job, std::shared_ptr<ReplyWriter> writer) const {
  const auto relay = std::make_shared<ReplyRelay>(exchange_, model_, std::move(writer));
  job.listener = relay;
  model_->scheduler().submit(std::move(job));
  relay->start_once();
}

}  // namespace trivet
