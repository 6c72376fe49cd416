#pragma once

#include "backends/sycl/xmx/unit.h"

namespace trivet::sycl_backend {

/// Multiplies as a matrix unit does, from the same lanes, with shuffles.
template <int kWidth>
struct XmxStandIn : TileThread<XmxStandIn<kWidth>, kWidth> {
  template <class Tile>
  Sums multiply_add(Tile a, Column b, Sums sums) const {
    constexpr int kPerLane = kTileColumns / kWidth;
    const sycl::sub_group lanes = this->item->get_sub_group();
    // Unrolled, the kernels take the CPU device many times as long to compile.
#pragma nounroll
    for (int k = 0; k < kTileColumns; ++k) {
      const float own = kernels::from_half<XmxStandIn>(b[k / 2] >> (k % 2 * 16));
#pragma unroll
      for (int row = 0; row < kTileRows; ++row) {
        const uint32_t share = sycl::group_broadcast(lanes, uint32_t{a[row]}, k / kPerLane);
        sums[row] += kernels::from_half<XmxStandIn>(share >> (k % kPerLane * 16)) * own;
      }
    }
    return sums;
  }
};

}  // namespace trivet::sycl_backend
