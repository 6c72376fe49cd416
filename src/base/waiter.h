#pragma once

#include <chrono>
#include <functional>

namespace trivet {

/// Waits for a device by polling between sleeps. Drivers that wait for us either spin or wake late.
///
/// Steps of a model take equally long, so it stays awake only round the moment at which the last wait ended.
class Waiter {
 public:
  void until(const std::function<bool()>& done);

 private:
  using Duration = std::chrono::steady_clock::duration;

  Duration expected_{};
  /// How much longer than asked a sleep has lately taken.
  Duration lateness_{};
};

}  // namespace trivet
