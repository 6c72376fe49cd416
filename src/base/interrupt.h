#pragma once

#include <csignal>
#include <cstdint>

namespace trivet {

/// While it lives, Ctrl-C is only noted, and does not end the program. There is one at a time.
class InterruptWatch {
 public:
  /// What Ctrl-C does to a read or a write that is waiting.
  enum class Waits : uint8_t { GoOn, Fail };

  explicit InterruptWatch(Waits waits = Waits::GoOn);
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  bool interrupted() const;

 private:
  struct sigaction previous_ {};
};

}  // namespace trivet
