// What the files of device code offer.
#pragma once

#include "kernels/kernel_table.h"

namespace trivet::sycl_backend {

/// The portable kernels for one sub-group width.
kernels::KernelTable kernels_16();
kernels::KernelTable kernels_32();

}  // namespace trivet::sycl_backend
