#pragma once

#include <array>
#include <chrono>
#include <functional>

namespace trivet {

/// Waits for a device by polling between sleeps. A driver's own wait either spins or wakes late.
///
/// A model's steps take about equally long, so this spins only near the times at which the last few waits
/// ended. It remembers several, since a step that crosses a link has several waits of different lengths.
class Waiter {
 public:
  void until(const std::function<bool()>& done);

 private:
  using Duration = std::chrono::steady_clock::duration;

  /// The time until the wait is next expected to end, less the wake-up latency. Negative close to such a
  /// time.
  Duration time_to_sleep(Duration waited) const;

  std::array<Duration, 4> recent_{};
  /// How much longer than asked a sleep has lately taken.
  Duration lateness_{};
};

}  // namespace trivet
