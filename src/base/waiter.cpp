#include "base/waiter.h"

#include <algorithm>
#include <thread>

namespace trivet {

void Waiter::until(const std::function<bool()>& done) {
  using namespace std::chrono_literals;
  constexpr Duration kAwake = 100us;
  constexpr Duration kShortestSleep = 50us;
  constexpr Duration kLongestSleep = 2ms;

  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] { return std::chrono::steady_clock::now() - start; };
  Duration last_busy{};
  while (!done()) {
    last_busy = elapsed();
    const Duration early = expected_ - kAwake - lateness_ - last_busy;
    if (early <= 0s && last_busy < expected_ + kAwake) {
      std::this_thread::yield();
      continue;
    }
    // A sleep grows with the wait, which bounds the share of time lost when the work ends unexpectedly.
    Duration sleep = std::clamp(last_busy / 8, kShortestSleep, kLongestSleep);
    if (early > 0s) sleep = std::min(sleep, early);
    std::this_thread::sleep_for(sleep);
    lateness_ = std::min(std::max(elapsed() - last_busy - sleep, lateness_ * 7 / 8), kLongestSleep);
  }
  expected_ = last_busy;
  lateness_ = lateness_ * 31 / 32;
}

}  // namespace trivet
