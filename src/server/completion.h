#pragma once

#include <memory>
#include <utility>

#include "chat/reply_reader.h"
#include "server/completion_writer.h"

namespace trivet {

/// Hears a job's tokens on the scheduler's thread, and hands their text to the server's, where it is written.
class Completion final : public JobListener {
 public:
  Completion(RequestSettings settings, std::shared_ptr<CompletionWriter> writer,
             std::shared_ptr<Exchange> exchange)
      : settings_(std::move(settings)), writer_(std::move(writer)), exchange_(std::move(exchange)) {}

  void on_output(JobOutput output) override;
  void on_end(const JobEnd& end) override;
  bool is_cancelled() const noexcept override { return exchange_->is_abandoned(); }

 private:
  RequestSettings settings_;
  std::shared_ptr<CompletionWriter> writer_;
  std::shared_ptr<Exchange> exchange_;
  Output unwritten_;
};

}  // namespace trivet
