#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "base/stopwatch.h"
#include "server/http/exchange.h"

namespace trivet {

struct JobEnd;

/// One request's line in the log, which holds nothing of its prompt, its reply or its key. The line is
/// written when this is destroyed, so it also counts the tokens of a job whose client has left. Any thread
/// may call it.
class RequestLog {
 public:
  explicit RequestLog(const HttpRequest& request);
  RequestLog(const RequestLog&) = delete;
  RequestLog& operator=(const RequestLog&) = delete;
  ~RequestLog();

  /// For a request that programs repeat every few seconds: it is logged only if it fails.
  void omit_success();
  void set_status(int status);
  void set_model(std::string_view name);
  /// A Failure's code, since its message may quote the request.
  void set_error(std::string_view code);
  void add_job(const JobEnd& end);

 private:
  /// nginx's status for a client that left before any answer.
  static constexpr int kClientLeft = 499;

  std::string line();

  std::mutex mutex_;
  std::string request_;
  std::string peer_;
  Stopwatch stopwatch_;
  bool omits_success_ = false;
  int status_ = kClientLeft;
  std::string model_;
  std::string error_;
  /// What the caches did for the first job that has something to say of them.
  std::string cache_use_;
  /// Null until a job has ended. The figures are sums over the request's jobs.
  const char* end_ = nullptr;
  int64_t cached_tokens_ = 0;
  int64_t prompt_tokens_ = 0;
  int64_t generated_tokens_ = 0;
  /// Without each job's first token, which comes from its prompt's last step.
  int64_t decoded_tokens_ = 0;
  double prompt_seconds_ = 0;
  double decode_seconds_ = 0;
};

}  // namespace trivet
