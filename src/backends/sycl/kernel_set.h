#pragma once

#include "backends/sycl/host/profile.h"
#include "kernels/kernel_table.h"

namespace trivet::sycl_backend {

kernels::KernelSet kernels_for(const Profile& profile);

}  // namespace trivet::sycl_backend
