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

/// What a factory is given outlives the ops that it makes.
struct Families {
  std::unique_ptr<CompressedOps> (*compressed)(Queue&);
  /// Experts are matrices, so they share the product kernels of the table.
  std::unique_ptr<ExpertOps> (*experts)(Queue&, const KernelTable&, const Workspace&);
  std::unique_ptr<HyperOps> (*hyper)(Queue&);
  /// With a null ChunkedDelta, prompts go token by token.
  std::unique_ptr<RecurrentOps> (*recurrent)(Queue&, ChunkedDelta);
};

}  // namespace trivet::kernels
