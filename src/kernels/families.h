// The factories of the op families. Each has a translation unit to itself in every backend.
#pragma once

#include <memory>

#include "ops/ops.h"

namespace trivet {
struct DeltaRuleOp;
}  // namespace trivet

namespace trivet::kernels {

struct KernelTable;
struct Queue;
struct Workspace;

/// A delta rule on matrix units, without the norm. Gives false, and queues nothing, if it does not
/// suit the op or the device.
using ChunkedDelta = bool (*)(Queue&, const DeltaRuleOp&);

/// A factory's arguments must outlive the ops that it makes.
struct Families {
  std::unique_ptr<CompressedOps> (*compressed)(Queue&);
  /// Experts use the table's matvec and matmul kernels.
  std::unique_ptr<ExpertOps> (*experts)(Queue&, const KernelTable&, const Workspace&);
  std::unique_ptr<HyperOps> (*hyper)(Queue&);
  /// With a null ChunkedDelta, prompts go token by token.
  std::unique_ptr<RecurrentOps> (*recurrent)(Queue&, ChunkedDelta);
};

}  // namespace trivet::kernels
