#include "base/os/waiter.h"

#include <algorithm>
#include <thread>

namespace trivet {

using namespace std::chrono_literals;

Waiter::Duration Waiter::time_to_sleep(Duration waited) const {
  constexpr Duration kAwake = 100us;
  Duration shortest = Duration::max();
  for (const Duration end : recent_) {
    if (waited < end + kAwake) shortest = std::min(shortest, end - kAwake - lateness_ - waited);
  }
  return shortest;
}

void Waiter::until(const std::function<bool()>& done) {
  constexpr Duration kShortestSleep = 50us;
  constexpr Duration kLongestSleep = 2ms;

  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] { return std::chrono::steady_clock::now() - start; };
  // Work that is done already says nothing of how long a step takes.
  if (done()) return;
  Duration last_busy{};
  do {
    last_busy = elapsed();
    // A sleep grows with the wait, which bounds the share of time lost when the work ends unexpectedly.
    const Duration sleep =
        std::min(time_to_sleep(last_busy), std::clamp(last_busy / 8, kShortestSleep, kLongestSleep));
    if (sleep <= 0s) {
      std::this_thread::yield();
      continue;
    }
    std::this_thread::sleep_for(sleep);
    lateness_ = std::min(std::max(elapsed() - last_busy - sleep, lateness_ * 7 / 8), kLongestSleep);
  } while (!done());
  std::shift_right(recent_.begin(), recent_.end(), 1);
  recent_.front() = last_busy;
  lateness_ = lateness_ * 31 / 32;
}

}  // namespace trivet
