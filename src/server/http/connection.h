#pragma once

#include <atomic>
#include <chrono>
#include <utility>

// These come after <utility>, which Boost 1.74 uses without including it.
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <set>

#include "server/http/body_budget.h"
#include "server/http/server.h"
#include "server/http/workers.h"

namespace trivet {

class Connection;

/// What a server's connections share. Only the I/O thread may use it.
struct ConnectionContext {
  /// First, since what `io` destroys may hold a reservation.
  BodyBudget large_bodies{HttpServer::kAllLargeBodiesBytes};
  boost::asio::io_context io{1};
  /// Each request is read on a thread of its own, so that a costly one delays no other.
  Workers workers{32};
  /// Large bodies share two threads, which bounds the memory that parsing them takes.
  Workers large_body_workers{2};
  HttpHandler* handler = nullptr;
  std::set<std::shared_ptr<Connection>> open;
  bool is_draining = false;
};

/// One client's socket, and its requests one after another. Nothing here blocks, so a slow client delays no
/// other.
class Connection final : public std::enable_shared_from_this<Connection>, private Responder {
 public:
  Connection(boost::asio::ip::tcp::socket socket, ConnectionContext& context)
      : stream_(std::move(socket)), context_(context) {}

  /// Makes room for another connection, if one has been idle for at least `least_idle`.
  static bool close_longest_idle(ConnectionContext& context, std::chrono::milliseconds least_idle);

  void start();
  /// Closes it unless a request is being answered.
  void close_if_idle();
  void close();

 private:
  class Ticket;
  class Operation;
  using ErrorCode = boost::beast::error_code;
  using Parser = boost::beast::http::request_parser<boost::beast::http::string_body>;

  /// Calls the member when an operation is done, and keeps the connection alive until then.
  auto then(void (Connection::*member)(const ErrorCode&));

  /// Any thread may call it. The request fails soon, unless it has been answered by then.
  void give_up_later(uint64_t request_number) noexcept;
  void give_up();

  void read_request();
  void on_header(const ErrorCode& error);
  void read_body(const ErrorCode& error);
  void wait_for_body_memory();
  void on_body();
  void on_bad_request(const ErrorCode& error);
  void refuse(int status, std::string_view reason);
  void watch_for_hang_up();
  void on_peek(const ErrorCode& error);

  void respond(HttpResponse response) override;
  void open_stream(HttpResponse head, std::string ping) override;
  void write(std::string_view bytes) override;
  void close_stream() override;
  void ping_after_silence();
  void send_head(HttpResponse& response);
  void send(std::string_view bytes);
  void on_sent(const ErrorCode& error);
  void linger(const ErrorCode& error);

  boost::beast::tcp_stream stream_;
  ConnectionContext& context_;
  boost::beast::flat_buffer inbox_;
  std::optional<Parser> parser_;
  /// The request without its body.
  HttpRequest head_;
  /// Set while a large body is being read.
  std::shared_ptr<void> body_reservation_;
  /// Null once the request has been answered.
  std::shared_ptr<RequestLog> log_;
  Headers extra_headers_;
  /// The bytes being written, and those queued behind them.
  std::string sending_;
  std::string outbox_;
  /// Times a stream's pings, and before that the wait for a large body's memory.
  boost::asio::steady_timer timer_{context_.io};
  std::string ping_;
  std::chrono::steady_clock::time_point last_write_;
  std::chrono::steady_clock::time_point idle_since_;
  /// Counts the connection's requests, so that nothing meant for one reaches the next.
  std::atomic<uint64_t> request_number_ = 0;
  char peeked_ = 0;
  std::atomic<bool> is_closed_ = false;
  bool is_answering_ = false;
  bool has_sent_head_ = false;
  bool has_answered_ = false;
  bool keeps_alive_ = false;
  bool is_chunked_ = false;
  bool wants_body_ = true;
};

}  // namespace trivet
