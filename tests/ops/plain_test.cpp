// NormOp and PointwiseOp. src/ops/reference derives the tolerances.
#include <algorithm>
#include <cmath>

#include "self_check/checks/plain.h"
#include "support/activations.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

constexpr std::array kNormKinds{NormOp::Kind::Rms, NormOp::Kind::Layer};

class Norm : public DeviceTest {
 protected:
  /// As RMSNorm and as LayerNorm.
  void check(NormCase test) {
    for (const NormOp::Kind kind : kNormKinds) {
      test.kind = kind;
      ASSERT_NO_THROW(check_norm(device(), stream(), test));
    }
  }
};

TEST_P(Norm, EveryCombinationOfOptions) {
  // The longer rows exceed what a work-group holds in registers.
  for (const int columns : {100, 6200}) {
    for (int options = 0; options < 32; ++options) {
      check({.rows = 2,
             .columns = columns,
             .weight = (options & 1) != 0,
             .bias = (options & 2) != 0,
             .accumulate = (options & 4) != 0,
             .in_place = (options & 8) != 0,
             .out_scale = (options & 16) != 0});
    }
  }
}

TEST_P(Norm, Shapes) {
  for (const int columns : {1, 7, 256, 1152, 2049, 5376, 6144, 6145, 40001})
    check({.rows = 3, .columns = columns, .weight = true});
  for (const int rows : {0, 1, 515}) check({.rows = rows, .columns = 33, .accumulate = true});
}

TEST_P(Norm, RowsFromZeroToFarBeyondF16) {
  const RowEdit edit = [](int row, std::span<float> x) {
    constexpr std::array kFactors{0.0F, 1e-12F, 3e-3F, 1e5F, 1e15F};
    for (float& value : x) value *= kFactors[row];
  };
  check({.rows = 5, .columns = 2560, .weight = true, .edit = edit});
  check({.columns = 2560, .accumulate = true, .edit = [](int, std::span<float> x) { x[443] = 8e5F; }});
}

TEST_P(Norm, AMeanFarLargerThanTheDeviation) {
  // mean(x^2) - mean(x)^2 would cancel to nothing here.
  check({.rows = 2, .columns = 771, .edit = [](int, std::span<float> x) {
           for (float& value : x) value += 5000;
         }});
}

TEST_P(Norm, NanSpoilsItsRowAndNoOther) {
  check({.rows = 3, .edit = [](int row, std::span<float> x) {
           if (row == 1) x[77] = NAN;
         }});
}

class Pointwise : public DeviceTest {
 protected:
  void check(const PointwiseCase& test) { ASSERT_NO_THROW(check_pointwise(device(), stream(), test)); }
};

TEST_P(Pointwise, EveryFunctionFromTinyToHugeInputs) {
  for (const auto function : kActivationFunctions) {
    for (const float input_scale : {0.0F, 1e-6F, 0.15F, 1.0F, 4.0F, 40.0F, 1e5F, 1e15F})
      check({.columns = 1500, .input_scale = input_scale, .activation = {function}});
  }
}

TEST_P(Pointwise, EveryCombinationOfOptions) {
  for (int options = 0; options < 16; ++options) {
    check({.rows = 3,
           .activation = {.limit = 1.5F, .sharpness = 1.702F, .up_offset = 1},
           .scale = -2.5F,
           .times = (options & 1) != 0,
           .accumulate = (options & 2) != 0,
           .in_place = (options & 4) != 0,
           .gap = (options & 8) != 0 ? 3 : 0});
  }
}

TEST_P(Pointwise, Shapes) {
  for (const int columns : {1, 7, 1024, 1025, 8193}) check({.rows = 3, .columns = columns, .times = true});
  for (const int rows : {0, 515}) check({.rows = rows, .columns = 5});
}

TEST_P(Pointwise, SoftCapsARowOfLogitsInPlace) {
  check({.columns = 262208,
         .input_scale = 1.0F / 30,
         .activation = {Activation::Function::Tanh},
         .scale = 30,
         .in_place = true,
         .edit = [](int, std::span<float> x) {
           for (float& value : x) value *= 25;
         }});
}

TEST_P(Pointwise, NanStaysNanAndSpoilsNoOtherValue) {
  for (const auto function : kActivationFunctions)
    check({.activation = {.function = function, .limit = 2},
           .edit = [](int, std::span<float> x) { x[41] = NAN; }});
}

TRIVET_ON_EVERY_DEVICE(Norm);
TRIVET_ON_EVERY_DEVICE(Pointwise);

}  // namespace
}  // namespace trivet::test
