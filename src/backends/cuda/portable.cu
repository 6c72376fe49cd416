#include "backends/cuda/thread.cuh"

#include "backends/cuda/kernels.h"
#include "kernels/portable.h"

namespace trivet::cuda {

kernels::KernelTable portable_kernels() {
  return kernels::portable_kernels<CudaThread, kernels::Arithmetic::Integer>();
}

}  // namespace trivet::cuda
