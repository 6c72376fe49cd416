// GroupedProjectOp for decode, where a launch for each group would take longer than reading its weights.
#pragma once

#include "kernels/matmul/matvec.h"
#include "ops/compressed.h"

namespace trivet::kernels::compressed {

/// The grid is (work-groups of a Matvec, groups, tokens). Published files hold these matrices in Q8_0.
template <Thread T>
struct GroupedMatvec {
  using OneGroup = Matvec<T, F16Input<T>, Q8_0, 1>;
  static constexpr int kThreads = OneGroup::kThreads;
  static constexpr bool kOverlapsPrevious = OneGroup::kOverlapsPrevious;

  GroupedProjectOp op;
  int work_groups;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int group = t.group().y;
    const int token = t.group().z;
    Part part{{.weights = op.shape, .out = row_at(op.out, token * op.groups + group, op.shape.rows)},
              0,
              work_groups};
    // A run-time index would move the kernel's arguments from registers to scratch memory.
#pragma unroll
    for (int i = 0; i < GroupedProjectOp::kMaxGroups; ++i) {
      const std::byte* weights = op.weights[i];
      part.weights.data = i == group ? weights : part.weights.data;
    }
    const float* x = row_at(op.x, group * op.tokens + token, op.shape.columns);
    OneGroup{{.x = x, .tokens = 1, .columns = op.shape.columns}}.template run<Q8_0>(t, part);
  }
};

template <Thread T>
bool try_project(Queue& queue, const GroupedProjectOp& op) {
  using Kernel = GroupedMatvec<T>;
  const MatmulArgs one{.tokens = 1, .columns = op.shape.columns};
  if (op.shape.type != Q8_0::kType || op.tokens < 1 || op.tokens > kMatvecTokens || !suits_matvec(queue, one))
    return false;
  const int work_groups = std::clamp(queue.resident_groups / op.groups, 1, ceil_div(op.shape.rows, 8));
  T::launch(queue, Kernel{op, work_groups}, {work_groups, op.groups, op.tokens},
            Kernel::OneGroup::local_bytes(one));
  return true;
}

}  // namespace trivet::kernels::compressed
