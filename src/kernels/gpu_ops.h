#pragma once

#include <memory>

#include "device/stream.h"
#include "kernels/kernel_table.h"

namespace trivet::kernels {

/// The ops of a GPU backend: they check their sizes, and pick kernels from `table` to launch on `queue`.
std::unique_ptr<Ops> create_gpu_ops(Stream& stream, Queue& queue, const KernelTable& table,
                                    const OpLimits& limits, const Span& workspace);

}  // namespace trivet::kernels
