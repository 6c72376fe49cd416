#include "base/os/input_stream.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace trivet {

InputStream::InputStream() : file_("standard input", "read", [] { return dup(STDIN_FILENO); }) {}

InputStream::InputStream(const std::filesystem::path& path) : file_(path, O_RDONLY) {}

bool InputStream::wait(std::chrono::milliseconds timeout) const {
  pollfd request{.fd = file_.number(), .events = POLLIN};
  return poll(&request, 1, static_cast<int>(timeout.count())) > 0;
}

bool InputStream::read_into(std::string& bytes) const {
  std::array<char, 65536> chunk{};
  while (true) {
    const ssize_t count = read(file_.number(), chunk.data(), chunk.size());
    if (count >= 0) {
      bytes.append(chunk.data(), static_cast<size_t>(count));
      return count > 0;
    }
    // A parent process may have left a pipe non-blocking.
    if (errno != EINTR && errno != EAGAIN) file_.fail_to("read");
    wait(std::chrono::seconds(1));
  }
}

bool is_input_redirected() {
  const int flags = fcntl(STDIN_FILENO, F_GETFL);
  return flags >= 0 && (flags & O_ACCMODE) != O_WRONLY && isatty(STDIN_FILENO) == 0;
}

}  // namespace trivet
