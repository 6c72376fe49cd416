#include "base/os/raw_terminal.h"

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <string_view>

#include "base/os/descriptor.h"
#include "base/os/environment.h"

namespace trivet {
namespace {

/// The signals that end a program unless it handles them.
constexpr std::array kFatalSignals{SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,  SIGFPE,
                                   SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ};

/// What the signal handlers need.
struct TerminalState {
  termios original{};
  termios raw{};
  int screen = -1;
  bool marks_pastes = false;
  std::atomic<bool> was_resumed = false;
} terminal_state;

using SignalHandler = void (*)(int);

void replace_handler(int signal, SignalHandler expected, SignalHandler handler) {
  struct sigaction action {};
  if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != expected) return;
  action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  sigaction(signal, &action, nullptr);
}

void set_terminal_mode(const termios& mode, std::string_view paste_switch) {
  if (tcsetattr(STDIN_FILENO, TCSANOW, &mode) != 0 || !terminal_state.marks_pastes) return;
  [[maybe_unused]] const ssize_t written =
      write(terminal_state.screen, paste_switch.data(), paste_switch.size());
}

/// In a background job this suspends the program until it is in the foreground.
void enter_raw_mode() { set_terminal_mode(terminal_state.raw, "\x1b[?2004h"); }

void leave_raw_mode(bool discards_input) {
  // While the program is in the background, the terminal belongs to another job.
  if (const pid_t foreground = tcgetpgrp(STDIN_FILENO); foreground > 0 && foreground != getpgrp()) return;
  // Otherwise the shell would run what was typed for the model.
  if (discards_input) tcflush(STDIN_FILENO, TCIFLUSH);
  set_terminal_mode(terminal_state.original, "\x1b[?2004l");
}

void on_fatal_signal(int signal) {
  leave_raw_mode(true);
  replace_handler(signal, on_fatal_signal, SIG_DFL);
  raise(signal);
}

void on_resume(int /*signal*/) {
  const int kept = errno;
  enter_raw_mode();
  terminal_state.was_resumed = true;
  errno = kept;
}

void on_suspend(int signal) {
  const int kept = errno;
  leave_raw_mode(false);
  replace_handler(signal, on_suspend, SIG_DFL);
  raise(signal);
  replace_handler(signal, SIG_DFL, on_suspend);
  // With no shell to resume it, the system does not suspend a program, and sends no SIGCONT.
  enter_raw_mode();
  errno = kept;
}

std::FILE* open_screen() {
  const Descriptor screen("the terminal", "write to", [] {
    if ((fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_RDWR) return dup(STDIN_FILENO);
    return open("/proc/self/fd/0", O_WRONLY | O_NOCTTY);
  });
  std::FILE* stream = fdopen(fcntl(screen.number(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
  if (stream == nullptr) screen.fail_to("write to");
  return stream;
}

}  // namespace

RawTerminal::RawTerminal() : screen_(open_screen(), std::fclose) {
  terminal_state.screen = fileno(screen());
  terminal_state.marks_pastes = environment_variable("TERM") != "dumb";
  tcgetattr(STDIN_FILENO, &terminal_state.original);
  termios& raw = terminal_state.raw = terminal_state.original;
  raw.c_iflag &= ~static_cast<tcflag_t>(ICRNL | INLCR | IGNCR);
  raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO | IEXTEN);
  raw.c_lflag |= NOFLSH;  // Ctrl-C stops a reply, but keeps what was typed meanwhile.
  raw.c_cc[VMIN] = 1;
  raw.c_cc[VTIME] = 0;

  for (const int signal : kFatalSignals) replace_handler(signal, SIG_DFL, on_fatal_signal);
  replace_handler(SIGTSTP, SIG_DFL, on_suspend);
  replace_handler(SIGCONT, SIG_DFL, on_resume);
}

void RawTerminal::start() { enter_raw_mode(); }

RawTerminal::~RawTerminal() {
  replace_handler(SIGCONT, on_resume, SIG_DFL);
  replace_handler(SIGTSTP, on_suspend, SIG_DFL);
  std::fflush(screen());
  leave_raw_mode(true);
  for (const int signal : kFatalSignals) replace_handler(signal, on_fatal_signal, SIG_DFL);
}

bool RawTerminal::was_resumed() { return terminal_state.was_resumed.exchange(false); }

}  // namespace trivet
