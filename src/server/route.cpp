#include "server/route.h"

#include <fmt/format.h>

#include <mutex>
#include <utility>

namespace trivet {
namespace {

/// Receives a job's output on the scheduler's thread, and passes it to the writer on the I/O thread.
class ReplyRelay final : public JobListener {
 public:
  ReplyRelay(std::shared_ptr<Exchange> exchange, std::shared_ptr<ReplyWriter> writer)
      : exchange_(std::move(exchange)), writer_(std::move(writer)) {}

  /// The job may have its first output before the thread that submitted it gets here.
  void start_once() {
    const std::scoped_lock lock(mutex_);
    if (!has_started_)
      exchange_->post([writer = writer_](Responder& responder) { writer->start(responder); });
    has_started_ = true;
  }

  void on_output(JobOutput output) override {
    start_once();
    exchange_->post([writer = writer_, more = std::move(output)](Responder& responder) {
      writer->write(responder, more);
    });
  }

  void on_end(const JobEnd& end) override {
    start_once();
    exchange_->post([writer = writer_, end](Responder& responder) { writer->finish(responder, end); });
  }

  bool is_cancelled() const noexcept override { return exchange_->is_abandoned(); }

 private:
  std::shared_ptr<Exchange> exchange_;
  std::shared_ptr<ReplyWriter> writer_;
  std::mutex mutex_;
  bool has_started_ = false;
};

}  // namespace

std::string RouteRequest::cache_scope(std::string_view salt) const {
  // The length prefix keeps different pairs of client and salt from giving the same string.
  return fmt::format("{} {}{}", client.size(), client, salt);
}

void RouteRequest::submit(Job job, std::shared_ptr<ReplyWriter> writer) const {
  const auto relay = std::make_shared<ReplyRelay>(exchange, std::move(writer));
  job.listener = relay;
  model.scheduler().submit(std::move(job));
  relay->start_once();
}

HttpResponse json_response(const Json& body, int status) {
  return {status, "application/json", json_text(body)};
}

}  // namespace trivet
