#pragma once

#include <array>
#include <chrono>
#include <functional>

namespace trivet {

/// Waits for a device by polling between sleeps. Drivers that wait for us either spin or wake late.
///
/// Steps of a model take equally long, so it stays awake only round the moments at which the last few waits
/// ended. A step that crosses a link has several waits, each of its own length.
class Waiter {
 public:
  void until(const std::function<bool()>& done);

 private:
  using Duration = std::chrono::steady_clock::duration;

  /// How long it is until the next such moment, less the time to wake. Negative near one.
  Duration time_to_sleep(Duration waited) const;

  std::array<Duration, 4> recent_{};
  /// How much longer than asked a sleep has lately taken.
  Duration lateness_{};
};

}  // namespace trivet
