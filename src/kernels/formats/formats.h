// From a TensorType to its traits. A format listed here gets every kernel on every GPU backend.
#pragma once

#include "kernels/formats/affine.h"
#include "kernels/formats/codebook.h"
#include "kernels/formats/floats.h"
#include "kernels/formats/iq4.h"
#include "kernels/formats/mxfp4.h"
#include "kernels/formats/q4_0.h"
#include "kernels/formats/q4_k.h"
#include "kernels/formats/q5_0.h"
#include "kernels/formats/q6_k.h"
#include "kernels/formats/q8_0.h"

namespace trivet::kernels {

template <class Format>
constexpr size_t count_served() {
  size_t count = 0;
  for (const TypeInfo& info : kTensorTypes) count += serves<Format>(info.type) ? 1 : 0;
  return count;
}

template <class... Formats>
struct FormatList {
  static_assert((count_served<Formats>() + ...) == kTensorTypes.size(),
                "every weight format needs its GPU traits");

  template <class Visit>
  static void visit(TensorType type, Visit& visitor) {
    require_weight_format(type);
    ((serves<Formats>(type) ? visitor(format_for<Formats>(type)) : void()), ...);
  }
};

/// Calls visitor(format) with the traits of `type`.
template <class Visit>
void with_format(TensorType type, Visit visitor) {
  FormatList<F32, F16, BF16, Q8_0, Q4_0, Q5_0, Q4_K, Q5_K, Q6_K, MXFP4, Iq4Family, AffineFamily,
             CodebookFamily>::visit(type, visitor);
}

/// The row stride of a matrix in GPU memory, in bytes.
inline size_t packed_row_bytes(TensorType type, int columns) {
  size_t stride = 0;
  with_format(type, [&](auto format) { stride = row_stride(format, chunks_in(columns)); });
  return stride;
}

/// Published files mix some formats within one layer's queries, keys and values. The kernels of a format that
/// names a Companion read that one too, which keeps such a layer to one launch.
template <class Format>
concept HasCompanion = requires {
  typename Format::Companion;
};

}  // namespace trivet::kernels
