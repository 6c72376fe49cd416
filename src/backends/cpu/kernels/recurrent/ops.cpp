#include "backends/cpu/kernels/recurrent/kernels.h"

#include "backends/cpu/families.h"

namespace trivet::cpu {
namespace {

class CpuRecurrentOps final : public RecurrentOps {
 public:
  explicit CpuRecurrentOps(ThreadPool& pool) : pool_(pool) {}

 private:
  void queue_conv(const ConvOp& op) override { cpu::conv(pool_, op); }
  void queue_conv_update(const ConvUpdateOp& op) override { cpu::conv_update(pool_, op); }
  void queue_dilated_conv(const DilatedConvOp& op) override { cpu::dilated_conv(pool_, op); }
  void queue_delta_rule(const DeltaRuleOp& op) override { cpu::delta_rule(pool_, op); }
  void queue_gated_norm(const GatedNormOp& op) override { gated_norm(pool_, op); }
  void queue_mamba_norm(const MambaNormOp& op) override { cpu::mamba_norm(pool_, op); }

  ThreadPool& pool_;
};

}  // namespace

std::unique_ptr<RecurrentOps> recurrent_ops(ThreadPool& pool) {
  return std::make_unique<CpuRecurrentOps>(pool);
}

}  // namespace trivet::cpu
