// Intel's matrix units, as cl_intel_subgroup_matrix_multiply_accumulate offers them.
//
// A sub-group of the native width, 8 or 16, adds A * B to 8 rows of sums. A is a tile of 8 x 16 halves that
// the lanes share: each holds 16 / width neighbouring columns of every row. Of B, and of the sums, each lane
// holds one column.
#pragma once

#include "backends/sycl/thread.h"
#include "kernels/numbers.h"

namespace trivet::sycl_backend {

template <class Value>
using Vector8 __attribute__((ext_vector_type(8))) = Value;

}  // namespace trivet::sycl_backend

// Outside any namespace, these have the linker names of the OpenCL C functions.
SYCL_EXTERNAL trivet::sycl_backend::Vector8<float> intel_sub_group_f16_f16_matrix_mad_k16(
    trivet::sycl_backend::Vector8<int> a, trivet::sycl_backend::Vector8<int> b,
    trivet::sycl_backend::Vector8<float> sums);
SYCL_EXTERNAL trivet::sycl_backend::Vector8<float> intel_sub_group_f16_f16_matrix_mad_k16(
    trivet::sycl_backend::Vector8<short> a, trivet::sycl_backend::Vector8<int> b,
    trivet::sycl_backend::Vector8<float> sums);

namespace trivet::sycl_backend {

inline constexpr int kTileRows = 8;
inline constexpr int kTileColumns = 16;
/// In memory a tile has its rows in turn, whatever the width.
inline constexpr int kTileBytes = 2 * kTileRows * kTileColumns;

/// A lane's 16 halves of B.
using Column = Vector8<uint32_t>;
using Sums = Vector8<float>;

TRIVET_DEVICE Column column_of(const kernels::Words4& low, const kernels::Words4& high) {
  return {low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
}

template <class Self, int kWidth>
struct TileThread : BasicThread<Self, kWidth> {
  static_assert(kWidth == 8 || kWidth == 16);

  using Share = std::conditional_t<kWidth == 8, uint32_t, uint16_t>;
  using Tile = Vector8<Share>;

  /// One block read, in which a lane gets every kWidth-th element: its share of each row.
  template <sycl::access::address_space kSpace>
  static Tile load_tile([[maybe_unused]] const std::byte* memory) {
#ifdef __SYCL_DEVICE_ONLY__
    auto* shares = const_cast<Share*>(reinterpret_cast<const Share*>(memory));
    return __spirv_SubgroupBlockReadINTEL<Tile>(
        sycl::address_space_cast<kSpace, sycl::access::decorated::yes>(shares).get());
#else
    return {};
#endif
  }

  static Tile global_tile(const std::byte* memory) {
    return load_tile<sycl::access::address_space::global_space>(memory);
  }
  static Tile local_tile(const std::byte* memory) {
    return load_tile<sycl::access::address_space::local_space>(memory);
  }
};

template <int kWidth>
struct XmxThread : TileThread<XmxThread<kWidth>, kWidth> {
  template <class Tile>
  Sums multiply_add(Tile a, Column b, Sums sums) const {
    using Signed = Vector8<std::conditional_t<kWidth == 8, int, short>>;
    return intel_sub_group_f16_f16_matrix_mad_k16(__builtin_bit_cast(Signed, a),
                                                  __builtin_bit_cast(Vector8<int>, b), sums);
  }
};

}  // namespace trivet::sycl_backend
