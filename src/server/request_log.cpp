#include "server/request_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>

#include "base/log.h"
#include "base/printable.h"
#include "generation/job.h"

namespace trivet {
namespace {

/// A value that cannot pass for another field, or for another line.
std::string log_word(std::string_view text) {
  std::string word = text.empty() ? "-" : printable(text);
  std::ranges::replace_if(
      word, [](char c) { return c == ' ' || c == '"' || c == '='; }, '?');
  return word;
}

const char* end_name(const JobEnd& end) {
  if (end.failure) return "failed";
  if (end.stop == StopReason::Cancelled) return "cancelled";
  return end.stop == StopReason::EndOfReply ? "stop" : "length";
}

}  // namespace

RequestLog::RequestLog(const HttpRequest& request)
    : request_(fmt::format("{} {}", log_word(request.method), log_word(request.path))), peer_(request.peer) {}

RequestLog::~RequestLog() {
  try {
    if (!omits_success_ || status_ >= 400) log_info(line());
  } catch (const std::bad_alloc&) {
    return;  // The server goes on without this line.
  }
}

void RequestLog::omit_success() {
  const std::scoped_lock lock(mutex_);
  omits_success_ = true;
}

void RequestLog::set_status(int status) {
  const std::scoped_lock lock(mutex_);
  status_ = status;
}

void RequestLog::set_model(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  model_ = name;
}

void RequestLog::set_error(std::string_view code) {
  const std::scoped_lock lock(mutex_);
  error_ = code;
}

void RequestLog::add_job(const JobEnd& end) {
  const std::scoped_lock lock(mutex_);
  end_ = end_name(end);
  if (cache_use_.empty()) cache_use_ = describe_cache_use(end);
  cached_tokens_ += end.cached_tokens;
  prompt_tokens_ += end.prompt_tokens;
  generated_tokens_ += end.generated_tokens;
  decoded_tokens_ += std::max(end.generated_tokens - 1, 0);
  prompt_seconds_ += end.prompt_seconds;
  decode_seconds_ += end.decode_seconds;
}

std::string RequestLog::line() {
  std::string text = fmt::format("{} status={} client={} seconds={:.3f}", request_, status_, log_word(peer_),
                                 stopwatch_.lap());
  if (!model_.empty()) text += " model=" + log_word(model_);
  if (!error_.empty()) text += " error=" + log_word(error_);
  if (end_ == nullptr) return text;
  text +=
      fmt::format(" cached={} evaluated={} generated={}", cached_tokens_, prompt_tokens_, generated_tokens_);
  const auto add_speed = [&](std::string_view name, int64_t tokens, double seconds) {
    if (tokens > 0 && seconds > 0)
      text += fmt::format(" {}={:.1f}", name, static_cast<double>(tokens) / seconds);
  };
  add_speed("prompt_tps", prompt_tokens_, prompt_seconds_);
  add_speed("decode_tps", decoded_tokens_, decode_seconds_);
  text += fmt::format(" end={}", end_);
  return cache_use_.empty() ? text : fmt::format("{} cache=\"{}\"", text, cache_use_);
}

}  // namespace trivet
