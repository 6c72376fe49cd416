// HeadProjectOp: each head is a matmul of its own, and all of them share the threads.
#include "ops/head_project.h"

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/matmul/patches.h"

namespace trivet::cpu {

void head_project(const HeadProjectOp& op, ThreadPool& pool) {
  if (op.tokens == 0) return;
  // A head's tokens are neighbouring inputs.
  MatmulInput x(op.heads * op.tokens, op.weights.columns, op.scratch);
  x.require(op.weights.type);
  pool.parallel_for(op.heads, [&](int head) {
    for (int token = 0; token < op.tokens; ++token) {
      const ptrdiff_t row = ptrdiff_t{token} * op.heads + head;
      x.fill_token(op.x + row * op.weights.columns, {}, head * op.tokens + token);
    }
  });

  const PatchGrid grid(op.rows(), op.tokens, ceil_div(pool.size(), op.heads));
  const auto work = [&](int item) {
    const int head = item / grid.size();
    const Patch patch = grid[item % grid.size()];
    Patch in_all_heads = patch;
    in_all_heads.first_strip += head * op.rows() / kStripRows;
    in_all_heads.first_token += head * op.tokens;
    PatchSums sums;
    multiply(op.weights, x, in_all_heads, sums);
    for_each_vector(patch, op.rows(), [&](const OutputVector& at) {
      store(at.in(sums), op.out + (at.token * op.heads + head) * op.rows() + at.row);
    });
  };
  pool.parallel_for(op.heads * grid.size(), work, ThreadPool::Schedule::Guided);
}

}  // namespace trivet::cpu
