#include "base/os/interrupt.h"

#include <atomic>

namespace trivet {
namespace {

std::atomic<bool> was_interrupted = false;

}  // namespace

InterruptWatch::InterruptWatch() {
  was_interrupted = false;
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { was_interrupted = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, &previous_);
}

InterruptWatch::~InterruptWatch() { sigaction(SIGINT, &previous_, nullptr); }

bool InterruptWatch::interrupted() const { return was_interrupted; }

}  // namespace trivet
