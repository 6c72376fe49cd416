// Intel's matrix instructions in plain code, so that other devices can run the kernels that use them. They
// follow cl_intel_subgroup_matrix_multiply_accumulate and cl_intel_subgroups, and know nothing of our
// layouts.
#pragma once

#include "backends/sycl/xmx.h"
#include "kernels/numbers.h"

namespace trivet::sycl_backend {

struct DpasStandIn {
  /// The CPU device has block reads of its own.
  template <class Share, kernels::Thread T>
  static Vector<Share> read(const T& t, const std::byte* band) {
    if constexpr (!kBuiltForNvidia) return Dpas::read<Share>(t, band);
    Vector<Share> shares;
    for (int i = 0; i < 8; ++i) shares[i] = kernels::element<Share>(band, i * T::kLanes + t.id() % T::kLanes);
    return shares;
  }

  template <kernels::Thread T, class Band>
  static Vector<float> run(const T& t, Band a, Vector<int> b, Vector<float> sums) {
    constexpr int kPerLane = 16 / T::kLanes;
    // Unrolled, the kernels take the CPU device many times as long to compile.
#pragma nounroll
    for (int k = 0; k < 16; ++k) {
      const float own = kernels::from_f16<T>(b[k / 2] >> (k % 2 * 16));
#pragma unroll
      for (int row = 0; row < 8; ++row)
        sums[row] += kernels::from_f16<T>(t.shuffle(a[row], k / kPerLane) >> (k % kPerLane * 16)) * own;
    }
    return sums;
  }

  template <int kWidth>
  static kernels::Words2 scale_codes(uint32_t codes, uint32_t scales, uint32_t offsets) {
    using T = SyclThread<kWidth>;
    const auto weight = [&](int i) {
      return T::fma(kernels::signed_byte(codes, i), T::unpack_f16(scales)[i % 2],
                    T::unpack_f16(offsets)[i % 2]);
    };
    return {{T::pack_f16(weight(0), weight(1)), T::pack_f16(weight(2), weight(3))}};
  }
};

}  // namespace trivet::sycl_backend
