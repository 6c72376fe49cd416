// The ops of Qwen4's residual streams and of its n-gram layer. src/ops/reference derives the tolerances.
#include "self_check/checks/gated_streams.h"

#include <array>

#include "self_check/checks/dilated_conv.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

class GatedStreams : public DeviceTest {};

TEST_P(GatedStreams, Shapes) {
  for (const StreamShape& shape : {StreamShape{1, 4, 2560}, {19, 2, 1}, {3, 3, 257}, {2, 8, 45}})
    EXPECT_NO_THROW(check_gated_streams(device(), stream(), shape));
}

TEST_P(GatedStreams, RowsFromZeroToFarBeyondF16) {
  // The second row's score lies below the floor of its root.
  const RowEdit edit = [](int row, std::span<float> x) {
    constexpr std::array kFactors{0.0F, 1e-12F, 3e-3F, 1e9F};
    for (float& value : x) value *= kFactors[row];
  };
  EXPECT_NO_THROW(check_gated_streams(device(), stream(), {2, 2, 300}, edit));
}

TEST_P(GatedStreams, DilatedConvolutionInRaggedSteps) {
  // Runs are shorter than the state, as long, and longer.
  const RunSchedule schedule{{1, 1, 0}, {2, 9, 37}, {1, 0, 1}, {4, 10, 2}, {0, 1, 1}, {8, 0, 3}};
  for (const DilatedConvCase& shape : {DilatedConvCase{}, {7, 2, 1}, {64, 3, 8}})
    EXPECT_NO_THROW(check_dilated_conv(device(), stream(), shape, schedule));
}

TRIVET_ON_EVERY_DEVICE(GatedStreams);

}  // namespace
}  // namespace trivet::test
