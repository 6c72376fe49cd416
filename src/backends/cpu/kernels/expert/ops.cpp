#include "backends/cpu/kernels/expert/kernels.h"

#include "backends/cpu/families.h"

namespace trivet::cpu {
namespace {

class CpuExpertOps final : public ExpertOps {
 public:
  explicit CpuExpertOps(ThreadPool& pool) : pool_(pool) {}

  void route(const RouteOp& op) override { cpu::route(op, pool_); }
  void mix(const MixExpertsOp& op) override { mix_experts(op, pool_); }

 private:
  ThreadPool& pool_;
};

}  // namespace

std::unique_ptr<ExpertOps> expert_ops(ThreadPool& pool) { return std::make_unique<CpuExpertOps>(pool); }

}  // namespace trivet::cpu
