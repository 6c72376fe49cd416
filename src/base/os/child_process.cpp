#include "base/os/child_process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <optional>
#include <system_error>

#include "base/fail.h"
#include "base/os/descriptor.h"

namespace trivet {
namespace {

constexpr size_t kMaxChildErrorBytes = 4096;

/// One of a child's standard streams. It is a pair of sockets, since writing to a pipe that the child has
/// closed would raise SIGPIPE.
struct ChildStream {
  ChildStream() {
    std::array ends{-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    ours.emplace("a socket", "open", [&] { return ends[0]; });
    theirs.emplace("a socket", "open", [&] { return ends[1]; });
  }

  /// `poll` passes over it once it is closed.
  pollfd awaiting(short event) const { return {ours ? ours->number() : -1, event, 0}; }

  /// Sends what fits without waiting, and closes the stream when nothing is left or the child takes no more.
  void send_from(std::string_view& bytes) {
    const ssize_t sent = send(ours->number(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) bytes.remove_prefix(static_cast<size_t>(sent));
    if (bytes.empty() || (sent < 0 && errno != EAGAIN)) ours.reset();
  }

  /// Appends what has come, and closes the stream at its end.
  void receive_into(std::string& bytes) {
    std::array<char, 1 << 16> buffer;
    const ssize_t count = recv(ours->number(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count > 0) bytes.append(buffer.data(), static_cast<size_t>(count));
    if (count == 0 || (count < 0 && errno != EAGAIN)) ours.reset();
  }

  std::optional<Descriptor> ours;
  std::optional<Descriptor> theirs;
};

/// A running program, which is killed if it outlives this object.
class Child {
 public:
  Child() = default;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (id_ == 0) return;
    kill(id_, SIGKILL);
    while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) continue;
  }

  /// Returns false if there is no such program.
  bool start(std::vector<std::string>& arguments) {
    std::vector<char*> words;
    for (std::string& argument : arguments) words.push_back(argument.data());
    words.push_back(nullptr);
    std::array<char*, 1> no_variables{};

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int number = 0; const ChildStream& stream : streams_)
      posix_spawn_file_actions_adddup2(&actions, stream.theirs->number(), number++);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    const int cause = posix_spawnp(&id_, words[0], &actions, nullptr, words.data(), no_variables.data());
    posix_spawn_file_actions_destroy(&actions);
    for (ChildStream& stream : streams_) stream.theirs.reset();
    if (cause != 0) id_ = 0;
    if (cause != 0 && cause != ENOENT)
      fail("cannot run {}: {}", arguments[0], std::generic_category().message(cause));
    return cause == 0;
  }

  /// Call it before the child has any input. A limit that is lower already stays.
  void restrict_to(const ChildLimits& limits) const {
    const auto limit = [this](auto resource, rlim_t most) {
      const rlimit both{most, most};
      prlimit(id_, resource, &both, nullptr);
    };
    limit(RLIMIT_AS, limits.memory_bytes);
    // This ends a busy child even if we are killed first.
    limit(RLIMIT_CPU, std::chrono::ceil<std::chrono::seconds>(limits.time).count() + 1);
    limit(RLIMIT_FSIZE, 0);
    limit(RLIMIT_CORE, 0);
  }

  ChildResult communicate(std::string_view input, const ChildLimits& limits) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point deadline = Clock::now() + limits.time;
    auto& [in, out, errors] = streams_;
    ChildResult result;
    while (out.ours || errors.ours || !has_ended(result)) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      if (left.count() <= 0) return {ChildResult::End::TookTooLong};
      std::array waits{in.awaiting(POLLOUT), out.awaiting(POLLIN), errors.awaiting(POLLIN)};
      // Once it has closed its output, nothing announces its end.
      poll(waits.data(), waits.size(), out.ours || errors.ours ? static_cast<int>(left.count()) : 1);
      if (waits[0].revents != 0) in.send_from(input);
      if (waits[1].revents != 0) out.receive_into(result.output);
      if (waits[2].revents != 0) errors.receive_into(result.errors);
      result.errors.resize(std::min(result.errors.size(), kMaxChildErrorBytes));
      if (result.output.size() > limits.output_bytes) return {ChildResult::End::WroteTooMuch};
    }
    return result;
  }

 private:
  bool has_ended(ChildResult& result) {
    int status = 0;
    const pid_t ended = waitpid(id_, &status, WNOHANG);
    if (ended == 0) return false;
    id_ = 0;
    result.end = ended > 0 && WIFEXITED(status) ? ChildResult::End::Exited : ChildResult::End::Crashed;
    result.status = WEXITSTATUS(status);
    return true;
  }

  std::array<ChildStream, 3> streams_;
  pid_t id_ = 0;
};

}  // namespace

ChildResult run_child(std::vector<std::string> arguments, std::string_view input, const ChildLimits& limits) {
  Child child;
  if (!child.start(arguments)) return {ChildResult::End::NotInstalled};
  child.restrict_to(limits);
  return child.communicate(input, limits);
}

}  // namespace trivet
