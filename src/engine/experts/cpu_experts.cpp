#include "engine/experts/cpu_experts.h"

#include <fmt/format.h>

#include <typeinfo>

#include "base/os/processor.h"
#include "device/host_stream.h"

namespace trivet {

CpuExperts::CpuExperts(Device& cpu, int threads)
    : cpu_(cpu),
      description_(describe(cpu, threads)),
      stream_(cpu.create_stream({.threads = threads})),
      // The experts' ops use their own scratch, and no workspace.
      ops_(stream_->create_ops({}, {.device = &cpu})) {}

std::string CpuExperts::describe(const Device& cpu, int threads) {
  return fmt::format("{} {}, {} threads", cpu.info().description, cpu.info().architecture,
                     threads > 0 ? threads : usable_cores());
}

void CpuExperts::mix(const HostExperts& host, const Layout& layout, MixExpertsOp op,
                     std::function<void()> meanwhile) {
  const Layout& cpu_layout = cpu_.layout();
  for (const ExpertBank& bank : host.banks) {
    op.routed = bank;
    // A device that wraps the CPU has its layout. Every other has the GPUs'.
    if (typeid(layout) == typeid(cpu_layout)) {
      if (meanwhile) meanwhile();
      ops_->experts().mix(op);
    } else {
      dynamic_cast<HostStream&>(*stream_).mix_experts_in_gpu_layout(op, meanwhile);
    }
    op.accumulate = true;
    meanwhile = {};
  }
  stream_->synchronize();
}

}  // namespace trivet
