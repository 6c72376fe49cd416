#pragma once

#include "kernels/attention/decode.h"
#include "kernels/attention/prompt.h"
#include "kernels/axis_rope.h"
#include "kernels/hadamard.h"
#include "kernels/kernel_table.h"
#include "kernels/latent/attention.h"
#include "kernels/latent/head_project.h"
#include "kernels/link.h"
#include "kernels/matmul/integer_matmul.h"
#include "kernels/matmul/matvec.h"
#include "kernels/plain.h"
#include "kernels/rows.h"
#include "kernels/top_candidates.h"

namespace trivet::kernels {

template <Thread T, Arithmetic kArithmetic>
void portable_matmul(Queue& queue, const MatmulArgs& args, const Workspace& workspace) {
  if constexpr (kArithmetic == Arithmetic::Integer) {
    integer_matmul<T>(queue, args, workspace);
  } else {
    float_matmul<T>(queue, args, workspace);
  }
}

/// Instantiates every portable kernel for a backend's thread context.
template <Thread T, Arithmetic kArithmetic>
KernelTable portable_kernels(const Families& families) {
  return {embed<T>,
          gather<T>,
          norm<T>,
          pointwise<T>,
          axis_rope<T>,
          hadamard<T>,
          matvec<T, kArithmetic>,
          portable_matmul<T, kArithmetic>,
          decode_attention<T>,
          wide_decode_attention<T>,
          sparse_attention<T>,
          prepare_heads<T>,
          prompt_attention<T>,
          prepare_latents<T>,
          latent_attention<T>,
          head_project<T>,
          top_candidates<T>,
          checksum<T>,
          add<T>,
          families};
}

}  // namespace trivet::kernels
