#include "backends/sycl/kernels.h"
#include "backends/sycl/thread.h"
#include "kernels/portable.h"

namespace trivet::sycl_backend {

kernels::KernelTable portable_8(kernels::KernelTable table) {
  table.matmul = kernels::float_matmul<SyclThread<8>>;
  table.decode_attention = kernels::decode_attention<SmallRegisterThread>;
  table.wide_decode_attention = kernels::wide_decode_attention<SmallRegisterThread>;
  table.sparse_attention = kernels::sparse_attention<SmallRegisterThread>;
  table.latent_attention = kernels::latent_attention<SmallRegisterThread>;
  table.prompt_attention = kernels::prompt_attention<SyclThread<8>>;
  return table;
}

}  // namespace trivet::sycl_backend
