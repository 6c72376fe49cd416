// What the files of device code offer.
#pragma once

#include "kernels/kernel_table.h"

namespace trivet::sycl_backend {

/// The portable kernels, for each sub-group width in TRIVET_SYCL_WIDTHS.
template <int kWidth>
kernels::KernelTable portable(const kernels::Families& families);
/// A device of width 8 runs the table for 16, but for the kernels that would spill there.
kernels::KernelTable portable_8(kernels::KernelTable table);

/// The products in packed 8-bit arithmetic.
struct IntegerKernels {
  decltype(kernels::KernelTable::matvec) matvec;
  decltype(kernels::KernelTable::decode_experts) experts;
  decltype(kernels::KernelTable::matmul) matmul;
};

/// On Intel's dp4a instruction, for a native width of 8 or 16.
IntegerKernels dp4a(int width);
IntegerKernels dp4a_stand_in(int width);

/// On Intel's matrix units.
kernels::MatrixKernels xmx_8();
kernels::MatrixKernels xmx_16();
kernels::MatrixKernels xmx_stand_in(int width);

void add_amd_stand_ins(kernels::KernelSet& set);

}  // namespace trivet::sycl_backend
