#include "backends/common/recorder.h"

#include <fmt/format.h>

#include "base/log.h"

namespace trivet::common {

std::unique_ptr<Recording> Recorder::record(std::function<void()> work) {
  try {
    if (graphs_) return capture_(work);
  } catch (const Error& error) {
    graphs_ = false;
    log_info(fmt::format("note: kernels are launched one by one, without graphs, because {}", error.what()));
  }
  return std::make_unique<RepeatedWork>(std::move(work));
}

}  // namespace trivet::common
