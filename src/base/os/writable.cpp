#include "base/os/writable.h"

#include <poll.h>

namespace trivet {

bool becomes_writable(std::FILE* stream, std::chrono::milliseconds patience) {
  pollfd watched{.fd = fileno(stream), .events = POLLOUT, .revents = 0};
  return poll(&watched, 1, static_cast<int>(patience.count())) > 0;
}

}  // namespace trivet
