// ProjectOp and GatedProjectOp: divides the matmuls among threads, and applies bias, accumulation or gate.
#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/activation.h"
#include "backends/cpu/kernels/matmul/patches.h"

namespace trivet::cpu {
namespace {

void project_patch(const Projection& projection, bool accumulate, const MatmulInput& x, const Patch& patch) {
  PatchSums sums;
  multiply(projection.weights, x, patch, sums);
  for_each_vector(patch, projection.weights.rows, [&](const OutputVector& at) {
    const int rows_left = projection.weights.rows - at.row;
    float* out = projection.out + at.token * projection.out_stride + at.row;
    Floats value = at.in(sums);
    if (projection.bias != nullptr) value += load_up_to(rows_left, projection.bias + at.row);
    if (accumulate) value += load_up_to(rows_left, out);
    store_up_to(rows_left, value, out);
  });
}

void gate_patch(const GatedProjectOp& op, const MatmulInput& x, const Patch& patch) {
  PatchSums gate;
  PatchSums up;
  multiply(op.gate, x, patch, gate);
  multiply(op.up, x, patch, up);
  for_each_vector(patch, op.gate.rows, [&](const OutputVector& at) {
    store_up_to(op.gate.rows - at.row, activate(op.activation, at.in(gate), at.in(up)),
                op.out + at.token * op.out_stride + at.row);
  });
}

}  // namespace

size_t project_workspace_bytes(const OpLimits& limits) {
  return MatmulInput::workspace_bytes(limits.tokens, limits.columns);
}

void project(const ProjectOp& op, ThreadPool& pool, std::byte* workspace) {
  if (op.tokens == 0) return;
  MatmulInput x(op.tokens, op.projections[0].weights.columns, workspace);
  std::array<PatchGrid, ProjectOp::kMaxProjections> grids;
  int patches = 0;
  for (int i = 0; i < op.projection_count; ++i) {
    x.require(op.projections[i].weights.type);
    grids[i] = PatchGrid(op.projections[i].weights.rows, op.tokens, pool.size());
    patches += grids[i].size();
  }
  x.fill(op.x, op.norm, pool);
  const auto work = [&](int patch) {
    int i = 0;
    while (patch >= grids[i].size()) patch -= grids[i++].size();
    project_patch(op.projections[i], op.accumulate, x, grids[i][patch]);
  };
  pool.parallel_for(patches, work, ThreadPool::Schedule::Guided);
}

void gated_project(const GatedProjectOp& op, ThreadPool& pool, std::byte* workspace) {
  if (op.tokens == 0) return;
  MatmulInput x(op.tokens, op.gate.columns, workspace);
  x.require(op.gate.type);
  x.require(op.up.type);
  x.fill(op.x, op.norm, pool);
  const PatchGrid grid(op.gate.rows, op.tokens, pool.size());
  const auto work = [&](int patch) { gate_patch(op, x, grid[patch]); };
  pool.parallel_for(grid.size(), work, ThreadPool::Schedule::Guided);
}

}  // namespace trivet::cpu
