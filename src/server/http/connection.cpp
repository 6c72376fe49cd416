#include "server/http/connection.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/read.hpp>

#include "base/ascii.h"
#include "base/comma_list.h"

namespace trivet {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace std::chrono_literals;

/// The timeout for reading a request's header or body, and for each write of a response.
constexpr auto kIoTimeout = 60s;
constexpr auto kLinger = 2s;
constexpr auto kPingAfter = 10s;
constexpr size_t kLargeBodyBytes = size_t{1} << 20;
constexpr size_t kMaxUnsentBytes = size_t{16} << 20;

template <class Message>
HttpRequest request_of(const Message& message) {
  const std::string target(message.target());
  HttpRequest request{std::string{message.method_string()}, target.substr(0, target.find('?'))};
  for (const auto& field : message) {
    add_to_list(request.headers[ascii_lower(std::string{field.name_string()})], std::string{field.value()});
  }
  return request;
}

std::string peer_of(const asio::ip::tcp::socket& socket) {
  boost::beast::error_code ignored;
  asio::ip::address address = socket.remote_endpoint(ignored).address();
  if (address.is_v6() && address.to_v6().is_v4_mapped())
    address = asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6());
  return address.is_loopback() ? "loopback" : address.to_string();
}

}  // namespace

class Connection::Ticket final : public Exchange {
 public:
  explicit Ticket(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)), request_number_(connection_->request_number_) {}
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

  bool is_abandoned() const noexcept override {
    return connection_->is_closed_ || connection_->request_number_ != request_number_;
  }

 private:
  std::shared_ptr<Connection> connection_;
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
    respond(context_.handler->refusal(503, "the server has no memory left for this request"));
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
  respond(context_.handler->refusal(
      503, fmt::format("{} connections are open already; try again shortly", HttpServer::kMaxConnections)));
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
  ping_timer_.cancel();
  context_.open.erase(shared_from_this());
  if (context_.is_draining && context_.open.empty()) context_.io.stop();
}

void Connection::read_request() {
  ++request_number_;
  is_answering_ = has_sent_head_ = has_answered_ = keeps_alive_ = false;
  wants_body_ = true;
  idle_since_ = std::chrono::steady_clock::now();
  extra_headers_.clear();
  Parser& parser = parser_.emplace();
  parser.header_limit(HttpServer::kMaxHeaderBytes);
  // Some versions of the library overlook its own limit if a body's start comes with the header.
  parser.body_limit(UINT64_MAX);
  stream_.expires_after(kIoTimeout);
  http::async_read_header(stream_, inbox_, parser, then(&Connection::on_header));
}

void Connection::on_header(const ErrorCode& error) {
  if (error) return on_bad_request(error);
  Parser& parser = parser_.value();
  is_answering_ = true;
  request_ = request_of(parser.get());
  request_.peer = peer_of(stream_.socket());
  wants_body_ = request_.method != "HEAD";
  is_chunked_ = parser.get().version() >= 11;
  if (std::optional<HttpResponse> answer = context_.handler->screen(request_, extra_headers_)) {
    keeps_alive_ = parser.is_done() && parser.keep_alive();
    return respond(*std::move(answer));
  }
  if (parser.content_length().value_or(0) > HttpServer::kMaxBodyBytes)
    return on_bad_request(http::error::body_limit);
  parser.body_limit(HttpServer::kMaxBodyBytes);
  stream_.expires_after(kIoTimeout);
  if (boost::beast::iequals(parser.get()[http::field::expect], "100-continue"))
    send("HTTP/1.1 100 Continue\r\n\r\n");
  http::async_read(stream_, inbox_, parser, then(&Connection::on_body));
}

void Connection::on_bad_request(const ErrorCode& error) {
  const bool has_left = error == http::error::end_of_stream || error == http::error::partial_message;
  if (has_left || error.category() != make_error_code(http::error::bad_method).category()) return close();
  HttpHandler& handler = *context_.handler;
  if (error == http::error::body_limit) {
    return respond(
        handler.refusal(413, fmt::format("the body is larger than {} MiB", HttpServer::kMaxBodyBytes >> 20)));
  }
  respond(handler.refusal(error == http::error::header_limit ? 431 : 400,
                          "this is no HTTP request that we take: " + error.message()));
}

void Connection::on_body(const ErrorCode& error) {
  if (error) return on_bad_request(error);
  keeps_alive_ = parser_.value().keep_alive();
  request_.body = std::move(parser_.value().get().body());
  watch_for_hang_up();
  Workers& workers = request_.body.size() > kLargeBodyBytes ? context_.large_body_workers : context_.workers;
  auto handle = [handler = context_.handler, request = std::exchange(request_, {}),
                 ticket = std::make_shared<Ticket>(shared_from_this())] { handler->handle(request, ticket); };
  if (parser_.value().get().method() != http::verb::post) return handle();
  workers.post(std::move(handle));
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
}

void Connection::open_stream(HttpResponse head, std::string ping) {
  if (is_chunked_) head.headers["Transfer-Encoding"] = "chunked";
  keeps_alive_ = keeps_alive_ && is_chunked_;
  send_head(head);
  ping_ = std::move(ping);
  ping_after_silence();
}

void Connection::ping_after_silence() {
  ping_timer_.expires_at(last_write_ + kPingAfter);
  ping_timer_.async_wait([self = shared_from_this()](const ErrorCode& cancelled) {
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
  ping_timer_.cancel();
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
  constexpr size_t kAtOnce = size_t{64} << 10;
  if (error) return close();
  inbox_.clear();
  stream_.async_read_some(inbox_.prepare(kAtOnce), then(&Connection::linger));
}

}  // namespace trivet
