// How a request's jobs reach a model, and how their replies reach the client.
#pragma once

#include <memory>
#include <utility>

#include "server/http/exchange.h"
#include "serving/pool/model_pool.h"

namespace trivet {

/// Puts one reply into a protocol's objects or events. Only the I/O thread calls it.
class ReplyWriter {
 public:
  virtual ~ReplyWriter() = default;

  /// The job is in the queue. A stream sends its headers now.
  virtual void start(Responder& responder) = 0;
  /// These two pass on JobListener's `on_prompt_progress` and `on_prompt_token`.
  virtual void progress(Responder& /*responder*/, const PromptProgress& /*progress*/) {}
  virtual void score(const Choice& /*prompt_token*/) {}
  virtual void write(Responder& responder, const JobOutput& output) = 0;
  virtual void finish(Responder& responder, const JobEnd& end) = 0;
};

/// Queues one request's jobs. The model stays loaded while a copy exists, and until each job's writer has
/// finished. Any thread may use it, so a writer may keep a copy to queue a further job.
class JobQueue {
 public:
  JobQueue(std::shared_ptr<Exchange> exchange, ModelLease model)
      : exchange_(std::move(exchange)), model_(std::move(model)) {}

  /// The job's reply goes to the client through the writer. Throws as Scheduler::submit does.
  void submit(Job job, std::shared_ptr<ReplyWriter> writer) const;

 private:
  std::shared_ptr<Exchange> exchange_;
  ModelLease model_;
};

}  // namespace trivet
