#pragma once

#include <memory>

#include <sycl/sycl.hpp>

#include "device/device.h"
#include "kernels/kernel_table.h"

namespace trivet::sycl_backend {

/// `context` holds one device, which `device` stands for. `shape` describes it.
std::unique_ptr<Stream> create_stream(const Device& device, const sycl::context& context,
                                      const kernels::Queue& shape, const kernels::KernelTable& table);

}  // namespace trivet::sycl_backend
