#include "backends/cpu/stream.h"

#include <cstring>

#include "backends/cpu/kernels/gpu_layout/mixing.h"
#include "backends/cpu/ops.h"
#include "base/thread_pool.h"
#include "device/host_stream.h"

namespace trivet::cpu {
namespace {

/// The CPU stream runs work at once, so its events are always complete.
class PastEvent final : public Event {
 public:
  void mark() override {}
  void wait() override {}
};

class CpuStream final : public HostStream {
 public:
  CpuStream(const Device& device, int threads) : HostStream(device), pool_(threads) {}

  void synchronize() override {}
  std::unique_ptr<Event> create_event() override { return std::make_unique<PastEvent>(); }

  std::unique_ptr<Ops> create_ops(const OpLimits& /*limits*/, const Span& workspace) override {
    return cpu::create_ops(pool_, workspace.data);
  }

  std::unique_ptr<Recording> record(std::function<void()> work) override {
    return std::make_unique<RepeatedWork>(std::move(work));
  }

  void mix_experts_in_gpu_layout(const MixExpertsOp& op, const std::function<void()>& meanwhile) override {
    gpu_layout::mix_experts(op, pool_, meanwhile);
  }

 private:
  void queue_copy(const Span& from, const Span& to) override { std::memmove(to.data, from.data, from.size); }
  void queue_zero(const Span& span) override { std::memset(span.data, 0, span.size); }

  ThreadPool pool_;
};

}  // namespace

std::unique_ptr<Stream> create_stream(const Device& device, int threads) {
  return std::make_unique<CpuStream>(device, threads);
}

}  // namespace trivet::cpu
