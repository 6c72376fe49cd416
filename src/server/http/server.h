#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "server/http/exchange.h"

namespace trivet {

class HttpServer {
 public:
  static constexpr size_t kMaxHeaderBytes = size_t{16} << 10;
  static constexpr size_t kMaxBodyBytes = size_t{32} << 20;
  /// Bodies over the first size are read only while together they stay within the second.
  static constexpr size_t kLargeBodyBytes = size_t{1} << 20;
  static constexpr size_t kAllLargeBodiesBytes = size_t{256} << 20;
  static constexpr size_t kMaxConnections = 512;

  /// Takes the address, or throws. Port 0 takes any free one. While it lives, SIGPIPE does not end the
  /// program.
  HttpServer(const std::string& host, int port);
  ~HttpServer();

  bool is_on_loopback() const;
  /// Logs its address, and serves until SIGTERM or SIGINT, and then until the open requests are answered. A
  /// second signal ends them.
  void run(HttpHandler& handler);

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace trivet
