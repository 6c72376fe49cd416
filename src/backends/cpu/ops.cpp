#include "backends/cpu/ops.h"

#include "backends/cpu/kernels.h"
#include "backends/cpu/rows.h"
#include "backends/cpu/top_candidates.h"

namespace trivet::cpu {
namespace {

class CpuOps final : public Ops {
 public:
  CpuOps(ThreadPool& pool, std::byte* workspace) : pool_(pool), workspace_(workspace) {}

  void embed(const EmbedOp& op) override { cpu::embed(op, pool_); }
  void gather(const GatherOp& op) override { cpu::gather(op, pool_); }
  void project(const ProjectOp& op) override { cpu::project(op, pool_, workspace_); }
  void gated_project(const GatedProjectOp& op) override { cpu::gated_project(op, pool_, workspace_); }
  void attention(const AttentionOp& op) override { cpu::attention(op, pool_, workspace_); }
  void top_candidates(const TopCandidatesOp& op) override { cpu::top_candidates(op, pool_); }

 private:
  ThreadPool& pool_;
  std::byte* workspace_;
};

}  // namespace

std::unique_ptr<Ops> create_ops(ThreadPool& pool, std::byte* workspace) {
  return std::make_unique<CpuOps>(pool, workspace);
}

}  // namespace trivet::cpu
