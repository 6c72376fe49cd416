#pragma once

#include <memory>

#include "backends/cuda/queue.h"
#include "device/stream.h"
#include "kernels/kernel_table.h"

namespace trivet::cuda {

/// `queue` describes the device, and has no stream yet.
std::unique_ptr<Stream> create_stream(const Device& device, CudaQueue queue,
                                      const kernels::KernelTable& table);

}  // namespace trivet::cuda
