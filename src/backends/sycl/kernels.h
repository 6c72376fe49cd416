// The launchers that the files in kernels/ define.
#pragma once

#include "kernels/kernel_table.h"

namespace trivet::sycl_backend {

/// The portable kernels, for each sub-group width in TRIVET_SYCL_WIDTHS.
template <int kWidth>
kernels::KernelTable portable(const kernels::Families& families);
/// A device of native width 8 uses the table for width 16, with these replacements for the kernels that would
/// spill.
kernels::KernelTable portable_8(kernels::KernelTable table);

/// The matvec and matmul in packed 8-bit arithmetic.
struct IntegerKernels {
  decltype(kernels::KernelTable::matvec) matvec;
  decltype(kernels::KernelTable::decode_experts) experts;
  decltype(kernels::KernelTable::matmul) matmul;
};

/// On Intel's dp4a instruction and on its matrix units, for a native width of 8 or 16.
template <int kWidth>
IntegerKernels dp4a();
template <int kWidth>
kernels::MatrixKernels xmx();

/// Only a build with the tests has the stand-ins.
IntegerKernels dp4a_stand_in(int width);
kernels::MatrixKernels xmx_stand_in(int width);
void add_amd_stand_ins(kernels::KernelSet& set);

}  // namespace trivet::sycl_backend
