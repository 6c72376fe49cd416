#include "base/os/memory_lock.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <cerrno>
#include <system_error>

#include "base/log.h"

namespace trivet {

void lock_memory() {
  // MCL_ONFAULT leaves alone what is only reserved, such as the unused part of the KV cache.
  if (mlockall(MCL_CURRENT | MCL_ONFAULT) == 0) return;
  log_warning(fmt::format("--mlock failed, so the model may be swapped out: {}; raise `ulimit -l`",
                          std::generic_category().message(errno)));
}

}  // namespace trivet
