#pragma once

#include <memory>

#include <sycl/sycl.hpp>

#include "backends/common/gpu_device.h"

namespace trivet::sycl_backend {

/// `context` holds one device, which `device` stands for. `sizes` describes it.
std::unique_ptr<Stream> create_stream(const Device& device, const sycl::context& context,
                                      const kernels::Queue& sizes, const common::StreamSetup& setup);

}  // namespace trivet::sycl_backend
