#include <chrono>
#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <semaphore>
#include <utility>

#include "base/fail.h"
#include "server/protocols/ollama/routes.h"
#include "server/protocols/ollama/wire.h"

namespace trivet {
namespace {

/// Each holds a worker's thread, and most of those must stay free for other requests.
constexpr int kMaxDownloads = 4;

/// Tells a client how its download goes. The stream opens with the first news, so that an error before that,
/// such as a wrong name, still has its HTTP status.
class PullReport {
 public:
  PullReport(std::shared_ptr<Exchange> exchange, bool streams)
      : exchange_(std::move(exchange)), streams_(streams) {}

  /// Throws once the client has left.
  void progress(std::string_view file, uint64_t done, uint64_t total) {
    if (exchange_->is_abandoned()) fail("the client has left");
    const Clock::time_point now = Clock::now();
    if (!streams_ || (done != total && now < last_report_ + std::chrono::milliseconds(100))) return;
    last_report_ = now;
    // Clients keep a progress bar for each digest.
    send({{"status", fmt::format("pulling {}", file)},
          {"digest", file},
          {"total", total},
          {"completed", done}});
  }

  RouteAnswer succeed() {
    const Json success{{"status", "success"}};
    return streams_ ? close_with(success) : json_response(success);
  }

  RouteAnswer fail_with(const std::exception_ptr& error) {
    if (!is_open_) std::rethrow_exception(error);
    return close_with({{"error", Failure::of_reply(error).message}});
  }

 private:
  using Clock = std::chrono::steady_clock;

  void send(const Json& line) {
    exchange_->post([line, opens = !std::exchange(is_open_, true)](Responder& responder) {
      if (opens) open_line_stream(responder);
      send_line(responder, line);
    });
  }

  RouteAnswer close_with(const Json& line) {
    send(line);
    exchange_->post([](Responder& responder) { responder.close_stream(); });
    return std::nullopt;
  }

  std::shared_ptr<Exchange> exchange_;
  bool streams_;
  bool is_open_ = false;
  Clock::time_point last_report_;
};

/// Trivet cannot download from Ollama's registry, but it runs what Ollama has downloaded.
bool is_held_by_ollama(std::string_view name) {
  try {
    return find_local_model(name).source == LocalModel::Source::Ollama;
  } catch (const UnknownModel&) {
    return false;
  }
}

}  // namespace

RouteAnswer post_ollama_pull(const ServerRequest& request) {
  if (const std::optional<Failure> refusal = request.access.check_download(request.http))
    return ollama_error(*refusal);
  if (request.models.has_fixed_model())
    return ollama_error(
        {403, "this server has one model, for any name; start it without -m or -hf to pull others"});
  const Fields body = request.body();
  // Older clients write "name".
  const std::string name =
      body.text(body.find("model") == nullptr && body.find("name") != nullptr ? "name" : "model");
  PullReport report(request.exchange, body.flag("stream", true));

  static std::counting_semaphore<kMaxDownloads> places(kMaxDownloads);
  if (!places.try_acquire())
    throw Unavailable(fmt::format("{} downloads are running already; try again shortly", kMaxDownloads));
  const std::shared_ptr<void> place(nullptr, [](void* /*nothing*/) { places.release(); });
  try {
    if (!is_held_by_ollama(name)) pull_model(name, std::bind_front(&PullReport::progress, &report));
  } catch (const std::exception&) {
    return report.fail_with(std::current_exception());
  }
  return report.succeed();
}

}  // namespace trivet
