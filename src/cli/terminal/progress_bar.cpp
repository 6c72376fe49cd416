#include "cli/terminal/progress_bar.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>

#include "base/os/terminal.h"
#include "cli/terminal/safe_text.h"

namespace trivet {
namespace {

class ProgressBar {
 public:
  explicit ProgressBar(bool counts_tokens) : counts_tokens_(counts_tokens) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { wipe(); }

  void update(std::string_view what, uint64_t done, uint64_t total) {
    if (total != 0 && done >= total) return wipe();
    const Clock::time_point now = Clock::now();
    const bool is_first = counts_tokens_ && on_terminal_ && !drawn_;
    if (!is_first && now - last_shown_ < std::chrono::milliseconds(on_terminal_ ? 100 : 5000)) return;
    last_shown_ = now;

    const std::string amount = describe(done, total);
    if (!on_terminal_) return log_info(fmt::format("{}: {}", what, amount));
    const std::string filled(total == 0 ? 0 : done * kCells / total, '#');
    std::string line = fmt::format("[{:-<{}}] {}  {}", filled, kCells, amount, what);
    // A line that wraps cannot be drawn over.
    line.resize(std::min<size_t>(line.size(), terminal_columns(stderr) - 1));
    std::fputs(fmt::format("\r{}\033[K", safe_for_terminal(line)).c_str(), stderr);
    drawn_ = true;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int kCells = 24;

  std::string describe(uint64_t done, uint64_t total) const {
    if (counts_tokens_) return fmt::format("{} of {} tokens", done, total);
    return total == 0 ? format_bytes(done) : fmt::format("{} of {}", format_bytes(done), format_bytes(total));
  }

  void wipe() {
    if (drawn_) std::fputs("\r\033[K", stderr);
    drawn_ = false;
  }

  bool counts_tokens_;
  bool on_terminal_ = is_terminal(stderr);
  bool drawn_ = false;
  Clock::time_point last_shown_ = Clock::now();
};

Progress make_progress_bar(bool counts_tokens) {
  return [bar = std::make_shared<ProgressBar>(counts_tokens)](
             std::string_view what, uint64_t done, uint64_t total) { bar->update(what, done, total); };
}

}  // namespace

Progress progress_bar() { return make_progress_bar(/*counts_tokens=*/false); }

Progress token_progress_bar() { return make_progress_bar(/*counts_tokens=*/true); }

}  // namespace trivet
