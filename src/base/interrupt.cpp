#include "base/interrupt.h"

#include <atomic>

namespace trivet {
namespace {

std::atomic<bool> was_interrupted = false;

}  // namespace

InterruptWatch::InterruptWatch(Waits waits) {
  was_interrupted = false;
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { was_interrupted = true; };
  action.sa_flags = waits == Waits::GoOn ? SA_RESTART : 0;
  sigaction(SIGINT, &action, &previous_);
}

InterruptWatch::~InterruptWatch() { sigaction(SIGINT, &previous_, nullptr); }

bool InterruptWatch::interrupted() const { return was_interrupted; }

}  // namespace trivet
