#include "backends/cpu/ops.h"

#include <climits>

#include "backends/cpu/families.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/link.h"
#include "backends/cpu/rows.h"
#include "backends/cpu/top_candidates.h"
#include "ops/compressed.h"
#include "ops/experts.h"
#include "ops/hyper.h"
#include "ops/recurrent.h"

namespace trivet::cpu {
namespace {

class CpuOps final : public Ops {
 public:
  CpuOps(ThreadPool& pool, std::byte* workspace) : pool_(pool), workspace_(workspace) {}

  void embed(const EmbedOp& op) override { cpu::embed(op, pool_); }
  void gather(const GatherOp& op) override { cpu::gather(op, pool_); }
  void norm(const NormOp& op) override { cpu::norm(op, pool_); }
  void pointwise(const PointwiseOp& op) override { cpu::pointwise(op, pool_); }
  void hadamard(const HadamardOp& op) override { cpu::hadamard(op, pool_); }
  void rope(const RopeOp& op) override { cpu::axis_rope(op, pool_); }
  void project(const ProjectOp& op) override { cpu::project(op, pool_, workspace_); }
  void gated_project(const GatedProjectOp& op) override { cpu::gated_project(op, pool_, workspace_); }
  void head_project(const HeadProjectOp& op) override { cpu::head_project(op, pool_); }
  void attention(const AttentionOp& op) override { cpu::attention(op, pool_, workspace_); }
  void top_candidates(const TopCandidatesOp& op) override { cpu::top_candidates(op, pool_); }
  void checksum(const ChecksumOp& op) override { cpu::checksum(op, pool_); }
  void add(const AddOp& op) override { cpu::add(op); }

  int exact_tokens(bool /*with_all_families*/) const override { return INT_MAX; }

  CompressedOps& compressed() override { return *compressed_; }
  ExpertOps& experts() override { return *experts_; }
  HyperOps& hyper() override { return *hyper_; }
  RecurrentOps& recurrent() override { return *recurrent_; }

 private:
  ThreadPool& pool_;
  std::byte* workspace_;
  std::unique_ptr<CompressedOps> compressed_ = compressed_ops(pool_);
  std::unique_ptr<ExpertOps> experts_ = expert_ops(pool_);
  std::unique_ptr<HyperOps> hyper_ = hyper_ops(pool_);
  std::unique_ptr<RecurrentOps> recurrent_ = recurrent_ops(pool_);
};

}  // namespace

std::unique_ptr<Ops> create_ops(ThreadPool& pool, std::byte* workspace) {
  return std::make_unique<CpuOps>(pool, workspace);
}

}  // namespace trivet::cpu
