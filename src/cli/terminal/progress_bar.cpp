#include "cli/terminal/progress_bar.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <memory>

#include "base/os/terminal.h"

namespace trivet {
namespace {

class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { wipe(); }

  void update(std::string_view what, uint64_t done, uint64_t total) {
    if (total != 0 && done >= total) return wipe();
    const Clock::time_point now = Clock::now();
    if (now - last_shown_ < std::chrono::milliseconds(on_terminal_ ? 100 : 5000)) return;
    last_shown_ = now;

    const std::string amount =
        total == 0 ? format_bytes(done) : fmt::format("{} of {}", format_bytes(done), format_bytes(total));
    if (!on_terminal_) return log_info(fmt::format("{}: {}", what, amount));
    const std::string filled(total == 0 ? 0 : done * kCells / total, '#');
    std::string line = fmt::format("[{:-<{}}] {}  {}", filled, kCells, amount, what);
    // A line that wraps cannot be drawn over.
    line.resize(std::min<size_t>(line.size(), terminal_columns(stderr) - 1));
    std::fputs(fmt::format("\r{}\033[K", line).c_str(), stderr);
    drawn_ = true;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int kCells = 24;

  void wipe() {
    if (drawn_) std::fputs("\r\033[K", stderr);
    drawn_ = false;
  }

  bool on_terminal_ = is_terminal(stderr);
  bool drawn_ = false;
  Clock::time_point last_shown_ = Clock::now();
};

}  // namespace

Progress progress_bar() {
  return [bar = std::make_shared<ProgressBar>()](std::string_view what, uint64_t done, uint64_t total) {
    bar->update(what, done, total);
  };
}

}  // namespace trivet
