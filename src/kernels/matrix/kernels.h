#pragma once

#include "kernels/kernel_table.h"
#include "kernels/matrix/delta_rule.h"
#include "kernels/matrix/latent_attention.h"
#include "kernels/matrix/matmul.h"

namespace trivet::kernels {

/// Instantiates the prompt kernels for a matrix unit.
template <Thread T, class U, class MatmulUnit = U>
MatrixKernels matrix_kernels() {
  return {matrix_matmul<T, MatmulUnit>, matrix_attention<T, U>, matrix_delta<T, U>,
          matrix_latent_attention<T, U>};
}

}  // namespace trivet::kernels
