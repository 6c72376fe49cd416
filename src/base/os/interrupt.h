#pragma once

#include <csignal>

namespace trivet {

/// While it lives, Ctrl-C is only noted, and does not end the program. There is one at a time.
class InterruptWatch {
 public:
  InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  bool interrupted() const;

 private:
  struct sigaction previous_ {};
};

}  // namespace trivet
