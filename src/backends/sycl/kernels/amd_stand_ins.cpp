// AMD's matrix units on the CPU device. Only a build with the tests has these.
#include "backends/sycl/amd_stand_ins.h"
#include "backends/sycl/kernels.h"
#include "kernels/matrix/amd_units.h"
#include "kernels/matrix/kernels.h"

namespace trivet::sycl_backend {

void add_amd_stand_ins(kernels::KernelSet& set) {
  using kernels::matrix_kernels;
  constexpr bool kPreferred = false;
  set.add_matrix_unit(
      "wmma3", matrix_kernels<SyclThread<32>, kernels::Wmma3Unit<AmdStandIn<Rdna3Registers>>>(), kPreferred);
  set.add_matrix_unit(
      "wmma4", matrix_kernels<SyclThread<32>, kernels::Wmma4Unit<AmdStandIn<Rdna4Registers>>>(), kPreferred);
  set.add_matrix_unit("mfma", matrix_kernels<SyclThread<64>, kernels::MfmaUnit<AmdStandIn<CdnaRegisters>>>(),
                      kPreferred);
}

}  // namespace trivet::sycl_backend
