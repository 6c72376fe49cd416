#pragma once

#include <csignal>

namespace trivet {

/// While this object lives, Ctrl-C sets a flag instead of ending the program. Only one may exist at a time.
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
