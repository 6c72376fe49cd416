#include "self_check/checks/axis_rope.h"

#include <fmt/core.h>

#include "ops/reference/axis_rope.h"
#include "self_check/harness/mirrored_array.h"
#include "self_check/harness/random.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {

void check_axis_rope(Device& device, Stream& stream, const AxisRopeCase& test) {
  constexpr int kAxes = 3;
  OpHarness harness(device, stream);
  Random random;
  const int stride = test.head_size + test.gap;
  std::vector<float> speeds(test.rotated / 2);
  std::vector<int32_t> axis_of_pair(speeds.size());
  for (int pair = 0; pair < std::ssize(speeds); ++pair) {
    speeds[pair] = 1 / static_cast<float>(1 + pair * pair);
    axis_of_pair[pair] = pair % kAxes;
  }
  std::vector<int32_t> places(size_t{kAxes} * (test.tokens + 1));
  for (int i = 0; i < std::ssize(places); ++i) places[i] = i * 389 % 1000;

  MirroredArray x(harness, random.rows(test.tokens * test.heads, stride));
  MirroredArray weight(harness, random.gains(test.norm ? test.head_size : 0));
  MirroredArray frequencies(harness, speeds);

  const auto op = [&](Side side) {
    const Placer place{side == Side::Device ? &harness : nullptr};
    return RopeOp{.x = x.on<float>(side),
                  .tokens = test.tokens,
                  .heads = test.heads,
                  .head_size = test.head_size,
                  .head_stride = stride,
                  .norm = {weight.on<float>(side), 1e-6F},
                  .rope = {frequencies.on<float>(side), test.rotated, test.pairing, 1.25F},
                  .axes = place(axis_of_pair),
                  .positions = {place(places), test.tokens + 1}};
  };

  harness.ops().rope(op(Side::Device));
  const std::vector<reference::Estimate> expected = reference::axis_rope(op(Side::Host));
  require_match(x.download(), expected, stride,
                fmt::format("RoPE by axes over {} heads of {}", test.tokens * test.heads, test.head_size));
}

}  // namespace trivet
