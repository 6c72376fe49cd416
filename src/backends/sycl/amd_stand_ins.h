// AMD's matrix instructions in plain code, so that the CPU device can run the kernels that use them. Each
// takes its operands from the lanes and registers that AMD's specification names, and knows nothing of our
// layouts.
#pragma once

#include "backends/sycl/thread.h"
#include "kernels/vectors.h"

namespace trivet::sycl_backend {

/// Where two neighbouring values k of row n of A, or of column n of B, lie: in lane `first_lane` + n.
struct OperandPlace {
  int first_lane;
  int word;
};

/// D += A * B on 16 by 16 matrices, where lane l holds some rows of column l % 16 of D.
template <class Specification>
struct AmdStandIn {
  template <kernels::Thread T, class Operand, size_t kSums>
  static std::array<float, kSums> run(const T& t, const Operand& a, const Operand& b,
                                      std::array<float, kSums> sums) {
    const sycl::sub_group lanes = t.item->get_sub_group();
    const int lane = t.id() % T::kLanes;
#pragma nounroll
    for (int i = 0; i < 8 * int{kSums}; ++i) {
      const OperandPlace place = Specification::operand(2 * (i % 8));
      const int row = Specification::row_of_sum(lane, i / 8);
      sums[i / 8] = kernels::dot_f16x2<T>(
          sycl::select_from_group(lanes, a[place.word], place.first_lane + row),
          sycl::select_from_group(lanes, b[place.word], place.first_lane + lane % 16), sums[i / 8]);
    }
    return sums;
  }
};

/// Both halves of the wave hold all of A and B. Reading from each in turn shows if they differ.
struct Rdna3Registers {
  static constexpr OperandPlace operand(int k) { return {k / 2 % 2 * 16, k / 2}; }
  static constexpr int row_of_sum(int lane, int sum) { return 2 * sum + lane / 16; }
};

struct Rdna4Registers {
  static constexpr OperandPlace operand(int k) { return {k / 4 % 2 * 16, k / 8 * 2 + k % 4 / 2}; }
  static constexpr int row_of_sum(int lane, int sum) { return lane / 16 * 8 + sum; }
};

struct CdnaRegisters {
  static constexpr OperandPlace operand(int k) { return {k / 4 * 16, k % 4 / 2}; }
  static constexpr int row_of_sum(int lane, int sum) { return lane / 16 * 4 + sum; }
};

}  // namespace trivet::sycl_backend
