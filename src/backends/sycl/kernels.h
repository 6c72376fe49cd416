// What the files of device code offer.
#pragma once

#include "kernels/kernel_table.h"

namespace trivet::sycl_backend {

/// The portable kernels for a device's native sub-group width. A device of width 8 runs 16 as well, and
/// differs only in the kernels that would spill there.
kernels::KernelTable portable_8();
kernels::KernelTable portable_16();
kernels::KernelTable portable_32();
kernels::KernelTable portable_64();

/// Decode products on Intel's dp4a instruction, for a native width of 8 or 16.
decltype(kernels::KernelTable::matvec) dp4a(int width);
decltype(kernels::KernelTable::matvec) dp4a_stand_in(int width);

struct XmxKernels {
  decltype(kernels::KernelTable::matmul) matmul;
  decltype(kernels::KernelTable::prompt_attention) attention;
};

/// Prompt kernels on Intel's matrix units.
XmxKernels xmx_8();
XmxKernels xmx_16();
XmxKernels xmx_stand_in(int width);

}  // namespace trivet::sycl_backend
