#pragma once

#include <memory>

#include "chat/reply_reader.h"
#include "server/completion_writer.h"
#include "server/stop_strings.h"

namespace trivet {

/// Hears a job's tokens on the scheduler's thread, and hands their text to the server's, where it is written.
class Completion final : public JobListener {
 public:
  Completion(const Tokenizer& tokenizer, const RequestSettings& settings, std::unique_ptr<ReplyReader> reader,
             std::shared_ptr<CompletionWriter> writer, std::shared_ptr<Exchange> exchange);

  bool on_token(const Choice& choice) override;
  void on_end(const JobEnd& job_end) noexcept override;
  bool is_cancelled() const noexcept override { return exchange_->is_abandoned(); }

 private:
  /// Stop strings apply to the answer, and not to reasoning or calls.
  void take(const std::vector<ReplyEvent>& events);

  const Tokenizer& tokenizer_;
  RequestSettings settings_;
  std::unique_ptr<ReplyReader> reader_;
  std::shared_ptr<CompletionWriter> writer_;
  std::shared_ptr<Exchange> exchange_;
  StopStrings stop_strings_;
  Output unwritten_;
};

}  // namespace trivet
