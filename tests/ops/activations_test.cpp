// ProjectOp and GatedProjectOp on the activations that break kernels.

#include <algorithm>
#include <cmath>

#include "ops/projection_test_base.h"

namespace trivet::test {
namespace {

/// Normal values times this reach 1e5, beyond F16.
constexpr float kHuge = 3e4F;

void multiply(std::span<float> x, float factor) {
  for (float& value : x) value *= factor;
}

class Activations : public ProjectionTestBase {
 protected:
  /// Through both ops, with and without the norm.
  void check_every_kernel(const RowEdit& edit) {
    for (const TypeInfo& format : kOneFormatPerKernel) {
      const MatrixShape shape{format.type, 19};
      for (const int tokens : {1, 5, 35}) {
        for (const bool norm : {false, true}) {
          check({.matrices = {shape}, .columns = 512, .tokens = tokens, .norm = norm, .edit = edit});
          check({.matrices = {shape, shape},
                 .columns = 512,
                 .tokens = tokens,
                 .gated = true,
                 .norm = norm,
                 .edit = edit});
        }
      }
    }
  }
};

TEST_P(Activations, HugeAtEveryBatchSizeUpTo65) {
  const RowEdit edit = [](int token, std::span<float> x) { multiply(x, token % 3 == 0 ? kHuge : 1); };
  for (const TypeInfo& format : kOneFormatPerKernel) {
    const MatrixShape shape{format.type, 19};
    for (int tokens = 1; tokens <= 65; ++tokens) {
      check({.matrices = {shape}, .tokens = tokens, .edit = edit});
      check({.matrices = {shape, shape}, .tokens = tokens, .gated = true, .edit = edit});
    }
  }
}

TEST_P(Activations, HugeAndOfOneSign) {
  // The sum of a block, which formats with a minimum need, is then millions.
  check_every_kernel([](int, std::span<float> x) {
    for (float& value : x) value = std::abs(value) * kHuge;
  });
}

TEST_P(Activations, OneOutlierAmongOrdinaryValues) {
  check_every_kernel([](int token, std::span<float> x) { x[(token * 41 + 300) % x.size()] = -1e5F; });
}

TEST_P(Activations, TinyBesideHuge) {
  check_every_kernel([](int token, std::span<float> x) {
    constexpr std::array kFactors{1e-12F, kHuge, 1e-6F, 3e-3F};
    multiply(x, kFactors[token % kFactors.size()]);
  });
}

TEST_P(Activations, ZeroRowsAndZeroBlocks) {
  check_every_kernel([](int token, std::span<float> x) {
    std::ranges::fill(x.first(token % 2 == 0 ? x.size() : 288), 0.0F);
  });
}

TEST_P(Activations, NanSpoilsItsTokenAndNoOther) {
  check_every_kernel([](int token, std::span<float> x) {
    if (token % 3 == 0) x[(token * 41 + 77) % x.size()] = NAN;
  });
}

TEST_P(Activations, InfinitySpoilsItsTokenAndNoOther) {
  check_every_kernel([](int token, std::span<float> x) {
    if (token % 3 == 0) x[(token * 41 + 77) % x.size()] = token % 2 == 0 ? INFINITY : -INFINITY;
  });
}

TEST_P(Activations, UnitVectorsReadBackSingleWeights) {
  // Nothing averages out here, so one wrong bit of one code shows.
  constexpr int kColumns = 256;
  for (const TypeInfo& format : kTensorTypes) {
    for (const int tokens : {1, 4, kColumns}) {
      const int columns_tried = tokens == 1 ? 8 : kColumns;
      for (int first = 0; first < columns_tried; first += tokens) {
        const RowEdit edit = [first](int token, std::span<float> x) {
          std::ranges::fill(x, 0.0F);
          x[(first + token) * 37 % kColumns] = 1;
        };
        check({.matrices = {{format.type, 9}}, .columns = kColumns, .tokens = tokens, .edit = edit});
      }
    }
  }
}

TRIVET_ON_EVERY_DEVICE(Activations);

}  // namespace
}  // namespace trivet::test
