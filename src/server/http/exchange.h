// What the routes need of HTTP, without the library's headers.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace trivet {

class RequestLog;

using Headers = std::map<std::string, std::string, std::less<>>;

struct HttpRequest {
  std::string method;
  /// Without the query.
  std::string path;
  /// With names in lower case.
  Headers headers;
  std::string body;
  /// The client's IP address, or "loopback" for any of those.
  std::string peer;
  /// What follows the "?", still encoded.
  std::string query;
  std::chrono::steady_clock::time_point arrived = std::chrono::steady_clock::now();

  std::string_view header(std::string_view name) const {
    const auto found = headers.find(name);
    return found != headers.end() ? found->second : std::string_view();
  }
  /// A value from the query, or empty.
  std::string parameter(std::string_view name) const;
};

/// Turns each %XX of a URL into its byte.
std::string percent_decoded(std::string_view text);

struct HttpResponse {
  int status = 200;
  std::string content_type;
  std::string body;
  Headers headers;
};

/// Answers one request: at once, or as a stream. For a client that has gone, it does nothing.
class Responder {
 public:
  virtual ~Responder() = default;

  virtual void respond(HttpResponse response) = 0;
  /// `ping` is written whenever the stream has been silent for some seconds, since clients and proxies drop a
  /// silent one.
  virtual void open_stream(HttpResponse head, std::string ping) = 0;
  virtual void write(std::string_view bytes) = 0;
  virtual void close_stream() = 0;
};

/// A request that waits for its answer. Any thread may hold it, but not beyond the server's life. If it
/// is destroyed unanswered, or posted work throws, the request fails and the server goes on.
class Exchange {
 public:
  virtual ~Exchange() = default;

  /// Has the I/O thread run `work` soon, in the order of these calls. It never waits for the client.
  virtual void post(std::function<void(Responder&)> work) = 0;
  /// Has a worker's thread run `task`, which may block.
  virtual void run_on_worker(std::function<void()> task) = 0;
  virtual bool is_abandoned() const noexcept = 0;
  virtual RequestLog& log() = 0;
};

class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  /// Sees a request before its body is read, and may answer it. It may add headers for any later answer.
  virtual std::optional<HttpResponse> screen(const HttpRequest& request, Headers& headers) = 0;
  /// Runs on the I/O thread. A large body counts towards the server's limit until `request` is destroyed.
  virtual void handle(const std::shared_ptr<const HttpRequest>& request,
                      const std::shared_ptr<Exchange>& exchange) = 0;
  /// The response to a malformed request, or to one over a limit. The path is empty if it is not known.
  virtual HttpResponse refusal(std::string_view path, int status, std::string_view reason) = 0;
};

}  // namespace trivet
