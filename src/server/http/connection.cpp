#include "server/http/connection.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/read.hpp>

#include "server/http/request_head.h"
#include "server/request_log.h"

namespace trivet {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace std::chrono_literals;

/// The timeout for reading a request's header or body, and for each write of a response.
constexpr auto kIoTimeout = 60s;
constexpr auto kLinger = 2s;
constexpr auto kPingAfter = 10s;
constexpr auto kBodyMemoryPoll = 20ms;
constexpr size_t kReadBytes = size_t{64} << 10;
constexpr size_t kMaxUnsentBytes = size_t{16} << 20;

}  // namespace

class Connection::Ticket final : public Exchange {
 public:
  Ticket(std::shared_ptr<Connection> connection, Workers& workers)
      : connection_(std::move(connection)),
        workers_(workers),
        log_(connection_->log_),
        request_number_(connection_->request_number_) {}
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket() override { connection_->give_up_later(request_number_); }

  void post(std::function<void(Responder&)> work) override {
    asio::post(connection_->context_.io, [connection = connection_, number = request_number_,
                                          work = std::move(work)] {
      if (connection->is_closed_ || connection->request_number_ != number || connection->has_answered_)
        return;
      try {
        work(*connection);
      } catch (const std::exception&) {
        connection->give_up();
      }
    });
  }

  void run_on_worker(std::function<void()> task) override {
    post([&workers = workers_, work = std::move(task)](Responder& /*responder*/) { workers.post(work); });
  }

  RequestLog& log() override { return *log_; }

  bool is_abandoned() const noexcept override {
    return connection_->is_closed_ || connection_->request_number_ != request_number_;
  }

 private:
  std::shared_ptr<Connection> connection_;
  Workers& workers_;
  std::shared_ptr<RequestLog> log_;
  uint64_t request_number_;
};

/// A read or a write under way. If an exception destroys it before its handler has run to the end, nothing
/// would ever wake the connection again, so it gives the request up.
class Connection::Operation {
 public:
  explicit Operation(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  ~Operation() {
    if (!is_done_) connection_->give_up_later(connection_->request_number_);
  }

  void complete(void (Connection::*member)(const ErrorCode&), const ErrorCode& error) {
    if (!connection_->is_closed_) (*connection_.*member)(error);
    is_done_ = true;
  }

 private:
  std::shared_ptr<Connection> connection_;
  bool is_done_ = false;
};

auto Connection::then(void (Connection::*member)(const ErrorCode&)) {
  return std::function<void(const ErrorCode&, size_t)>(
      [operation = std::make_shared<Operation>(shared_from_this()), member](
          const ErrorCode& error, size_t /*bytes*/) { operation->complete(member, error); });
}

void Connection::give_up_later(uint64_t request_number) noexcept {
  if (is_closed_) return;
  try {
    asio::post(context_.io, [self = shared_from_this(), request_number] {
      if (self->request_number_ == request_number && !self->has_answered_) self->give_up();
    });
  } catch (const std::bad_alloc&) {
    // The connection ends when its client leaves.
  }
}

void Connection::give_up() {
  if (has_sent_head_ || !is_answering_) return close();
  keeps_alive_ = false;
  try {
    refuse(503, "the server has no memory left for this request");
  } catch (const std::bad_alloc&) {
    close();
  }
}

void Connection::start() {
  ErrorCode ignored;
  stream_.socket().set_option(asio::ip::tcp::no_delay(true), ignored);
  if (context_.open.size() >= HttpServer::kMaxConnections) close_longest_idle(context_, 0ms);
  context_.open.insert(shared_from_this());
  if (context_.open.size() <= HttpServer::kMaxConnections) return read_request();
  refuse(503, fmt::format("{} connections are open already; try again shortly", HttpServer::kMaxConnections));
}

bool Connection::close_longest_idle(ConnectionContext& context, std::chrono::milliseconds least_idle) {
  if (context.open.empty()) return false;
  const std::shared_ptr<Connection> idlest = std::ranges::min(context.open, {}, [](const auto& connection) {
    return std::pair(connection->is_answering_, connection->idle_since_);
  });
  if (std::chrono::steady_clock::now() - idlest->idle_since_ >= least_idle) idlest->close_if_idle();
  return idlest->is_closed_;
}

void Connection::close_if_idle() {
  if (!is_answering_) close();
}

void Connection::close() {
  is_closed_ = true;
  stream_.close();
  timer_.cancel();
  log_.reset();
  context_.open.erase(shared_from_this());
  if (context_.is_draining && context_.open.empty()) context_.io.stop();
}

void Connection::read_request() {
  ++request_number_;
  is_answering_ = has_sent_head_ = has_answered_ = keeps_alive_ = false;
  wants_body_ = true;
  idle_since_ = std::chrono::steady_clock::now();
  extra_headers_.clear();
  head_ = {};
  Parser& parser = parser_.emplace();
  parser.header_limit(HttpServer::kMaxHeaderBytes);
  // Some versions of the library overlook its own limit if a body's start comes with the header.
  parser.body_limit(UINT64_MAX);
  stream_.expires_after(kIoTimeout);
  http::async_read_header(stream_, inbox_, parser, then(&Connection::on_header));
}

void Connection::on_header(const ErrorCode& error) {
  Parser& parser = parser_.value();
  head_ = request_head(parser.get(), {static_cast<const char*>(inbox_.data().data()), inbox_.size()},
                       stream_.socket());
  if (error) return on_bad_request(error);
  is_answering_ = true;
  log_ = std::make_shared<RequestLog>(head_);
  wants_body_ = head_.method != "HEAD";
  is_chunked_ = parser.get().version() >= 11;
  if (std::optional<HttpResponse> answer = context_.handler->screen(head_, extra_headers_)) {
    keeps_alive_ = parser.is_done() && parser.keep_alive();
    return respond(*std::move(answer));
  }
  if (parser.content_length().value_or(0) > HttpServer::kMaxBodyBytes)
    return on_bad_request(http::error::body_limit);
  parser.body_limit(HttpServer::kMaxBodyBytes);
  stream_.expires_after(kIoTimeout);
  if (boost::beast::iequals(parser.get()[http::field::expect], "100-continue"))
    send("HTTP/1.1 100 Continue\r\n\r\n");
  parser.eager(true);
  read_body({});
}

void Connection::read_body(const ErrorCode& error) {
  if (error) return on_bad_request(error);
  Parser& parser = parser_.value();
  if (parser.is_done()) return on_body();
  // A chunked body does not say how large it is.
  const bool is_large =
      parser.content_length().value_or(parser.get().body().size()) > HttpServer::kLargeBodyBytes;
  if (is_large && body_reservation_ == nullptr) {
    body_reservation_ =
        context_.large_bodies.reserve(parser.content_length().value_or(HttpServer::kMaxBodyBytes));
    if (body_reservation_ == nullptr) return wait_for_body_memory();
    stream_.expires_after(kIoTimeout);
    // The library reads only as much at once as the buffer has room for.
    inbox_.reserve(kReadBytes);
  }
  http::async_read_some(stream_, inbox_, parser, then(&Connection::read_body));
}

/// Nothing is read meanwhile, so TCP makes the client wait.
void Connection::wait_for_body_memory() {
  timer_.expires_after(kBodyMemoryPoll);
  timer_.async_wait(
      [retry = then(&Connection::read_body)](const ErrorCode& cancelled) { retry(cancelled, 0); });
}

void Connection::on_bad_request(const ErrorCode& error) {
  const bool has_left = error == http::error::end_of_stream || error == http::error::partial_message;
  parser_.reset();
  body_reservation_.reset();
  if (has_left || error.category() != make_error_code(http::error::bad_method).category()) return close();
  if (error == http::error::body_limit)
    return refuse(413, fmt::format("the body is larger than {} MiB", HttpServer::kMaxBodyBytes >> 20));
  refuse(error == http::error::header_limit ? 431 : 400,
         "this is no HTTP request that we take: " + error.message());
}

void Connection::refuse(int status, std::string_view reason) {
  if (log_ == nullptr) log_ = std::make_shared<RequestLog>(head_);
  respond(context_.handler->refusal(head_.path, status, reason));
}

void Connection::on_body() {
  struct Received {
    std::shared_ptr<void> reservation;
    HttpRequest request;
  };
  const auto received = std::make_shared<Received>(Received{std::move(body_reservation_), head_});
  received->request.body = std::move(parser_.value().get().body());
  keeps_alive_ = parser_.value().keep_alive();
  watch_for_hang_up();
  const bool is_large = received->request.body.size() > HttpServer::kLargeBodyBytes;
  context_.handler->handle({received, &received->request},
                           std::make_shared<Ticket>(shared_from_this(), is_large ? context_.large_body_workers
                                                                                 : context_.workers));
}

/// It only peeks, so the next request of a client that sends ahead stays in the socket.
void Connection::watch_for_hang_up() {
  stream_.socket().async_receive(asio::buffer(&peeked_, 1), asio::socket_base::message_peek,
                                 then(&Connection::on_peek));
}

void Connection::on_peek(const ErrorCode& error) {
  if (error && error != asio::error::operation_aborted && !has_answered_) close();
}

void Connection::respond(HttpResponse response) {
  response.headers["Content-Length"] = std::to_string(response.body.size());
  send_head(response);
  if (wants_body_) send(response.body);
  has_answered_ = true;
  log_.reset();
}

void Connection::open_stream(HttpResponse head, std::string ping) {
  if (is_chunked_) head.headers["Transfer-Encoding"] = "chunked";
  keeps_alive_ = keeps_alive_ && is_chunked_;
  send_head(head);
  ping_ = std::move(ping);
  ping_after_silence();
}

void Connection::ping_after_silence() {
  timer_.expires_at(last_write_ + kPingAfter);
  timer_.async_wait([self = shared_from_this()](const ErrorCode& cancelled) {
    if (cancelled || self->is_closed_ || !self->has_sent_head_ || self->has_answered_) return;
    if (std::chrono::steady_clock::now() >= self->last_write_ + kPingAfter) self->write(self->ping_);
    if (!self->is_closed_) self->ping_after_silence();
  });
}

void Connection::write(std::string_view bytes) {
  if (outbox_.size() > kMaxUnsentBytes) return close();
  if (!bytes.empty())
    send(is_chunked_ ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes) : std::string(bytes));
}

void Connection::close_stream() {
  has_answered_ = true;
  timer_.cancel();
  log_.reset();
  send(is_chunked_ ? "0\r\n\r\n" : "");
}

void Connection::send_head(HttpResponse& response) {
  keeps_alive_ = keeps_alive_ && !context_.is_draining;
  response.headers.merge(extra_headers_);
  if (!response.content_type.empty()) response.headers["Content-Type"] = response.content_type;
  response.headers["Connection"] = keeps_alive_ ? "keep-alive" : "close";
  const std::string reason(http::obsolete_reason(static_cast<http::status>(response.status)));
  std::string head = fmt::format("HTTP/1.1 {} {}\r\n", response.status, reason);
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
  has_sent_head_ = true;
  if (log_ != nullptr) log_->set_status(response.status);
  send(head + "\r\n");
}

void Connection::send(std::string_view bytes) {
  if (is_closed_) return;
  last_write_ = std::chrono::steady_clock::now();
  outbox_ += bytes;
  if (sending_.empty()) on_sent({});
}

void Connection::on_sent(const ErrorCode& error) {
  if (error) return close();
  sending_ = std::exchange(outbox_, {});
  if (!sending_.empty()) {
    stream_.expires_after(kIoTimeout);
    return asio::async_write(stream_, asio::buffer(sending_), then(&Connection::on_sent));
  }
  if (!has_answered_) return;
  ErrorCode ignored;
  stream_.socket().cancel(ignored);  // Cancels watch_for_hang_up.
  if (keeps_alive_ && !context_.is_draining) return read_request();
  stream_.socket().shutdown(asio::socket_base::shutdown_send, ignored);
  stream_.expires_after(kLinger);
  linger({});
}

/// Closing with a body unread would reset the connection, and the client might never see its answer.
void Connection::linger(const ErrorCode& error) {
  if (error) return close();
  inbox_.clear();
  stream_.async_read_some(inbox_.prepare(kReadBytes), then(&Connection::linger));
}

}  // namespace trivet
