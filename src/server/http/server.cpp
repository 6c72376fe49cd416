#include "server/http/server.h"

#include "server/http/connection.h"

// After connection.h, which includes what Boost 1.74 leaves out.
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <new>
#include <thread>

#include "base/fail.h"
#include "base/log.h"

namespace trivet {

class HttpServer::Listener {
 public:
  using Tcp = boost::asio::ip::tcp;
  using Failure = boost::system::error_code;

  Listener(const std::string& host, int port) {
    try {
      acceptor_ = Tcp::acceptor(context_.io, Tcp::resolver(context_.io)
                                                 .resolve(host, std::to_string(port), Tcp::resolver::passive)
                                                 .begin()
                                                 ->endpoint());
      address_ = acceptor_.local_endpoint();
    } catch (const boost::system::system_error& error) {
      fail("cannot listen on {}, port {}: {}; choose another --host or --port", host, port,
           error.code().message());
    }
  }

  ~Listener() {
    while (!context_.open.empty()) std::shared_ptr(*context_.open.begin())->close();
  }

  bool is_on_loopback() const { return address_.address().is_loopback(); }

  void run(HttpHandler& handler) {
    context_.handler = &handler;
    boost::asio::signal_set signals(context_.io, SIGTERM, SIGINT);
    signals.async_wait([&](const Failure& cancelled, int /*signal*/) {
      if (cancelled) return;
      signals.async_wait(
          [this](const Failure& /*cancelled*/, int /*signal*/) { close_each(&Connection::close); });
      drain();
    });
    log_info("Listening on " + url());
    while (!context_.io.stopped()) serve_until_failure();
    context_.workers.join();
    context_.large_body_workers.join();
  }

 private:
  /// The delay before another attempt to accept a connection.
  static constexpr std::chrono::milliseconds kPause{50};

  std::string url() const {
    const std::string host = address_.address().to_string();
    return fmt::format("http://{}:{}", address_.address().is_v6() ? "[" + host + "]" : host, address_.port());
  }

  /// Memory may run out in any handler. Only that handler's connection fails, and it cleans up after itself.
  void serve_until_failure() {
    try {
      if (!is_accepting_ && !context_.is_draining) accept();
      context_.io.run();
    } catch (const std::bad_alloc&) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  void accept() {
    acceptor_.async_accept([this](const Failure& error, Tcp::socket socket) {
      is_accepting_ = false;
      if (context_.is_draining) return;
      if (!error) std::make_shared<Connection>(std::move(socket), context_)->start();
      const bool lacks_descriptors = error == boost::system::errc::too_many_files_open ||
                                     error == boost::system::errc::too_many_files_open_in_system;
      // A client that has only just connected gets time to send its request.
      if (!error || (lacks_descriptors && Connection::close_longest_idle(context_, 5 * kPause)))
        return accept();
      pause_.expires_after(kPause);
      pause_.async_wait([this](const Failure& /*cancelled*/) {
        is_accepting_ = false;
        accept();
      });
      is_accepting_ = true;
    });
    is_accepting_ = true;
  }

  void drain() {
    context_.is_draining = true;
    acceptor_.close();
    close_each(&Connection::close_if_idle);
    if (context_.open.empty()) return context_.io.stop();
    log_info(fmt::format("Finishing {} open requests; another signal ends them", context_.open.size()));
  }

  void close_each(void (Connection::*close)()) {
    for (const std::shared_ptr<Connection>& connection : std::set(context_.open)) (*connection.*close)();
  }

  ConnectionContext context_;
  Tcp::acceptor acceptor_{context_.io};
  Tcp::endpoint address_;
  boost::asio::steady_timer pause_{context_.io};
  bool is_accepting_ = false;
  /// SIGPIPE is caught and ignored, so that a closed log pipe does not end the server.
  boost::asio::signal_set ignored_signals_{context_.io, SIGPIPE};
};

HttpServer::HttpServer(const std::string& host, int port)
    : listener_(std::make_unique<Listener>(host, port)) {}
HttpServer::~HttpServer() = default;

bool HttpServer::is_on_loopback() const { return listener_->is_on_loopback(); }

void HttpServer::run(HttpHandler& handler) { listener_->run(handler); }

}  // namespace trivet
