#include "self_check/checks/plain.h"

#include <fmt/core.h>

#include <algorithm>

#include "ops/reference/plain.h"
#include "self_check/harness/mirrored_array.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {

void check_norm(Device& device, Stream& stream, const NormCase& test) {
  OpHarness harness(device, stream);
  Random random;
  const size_t count = static_cast<size_t>(test.rows) * test.columns;
  MirroredArray x(harness, random.rows(test.rows, test.columns, test.edit));
  MirroredArray weight(harness, random.gains(test.weight ? test.columns : 0));
  MirroredArray bias(harness, random.normals(test.bias ? test.columns : 0));
  MirroredArray out_scale(harness, std::vector<float>(test.out_scale ? 1 : 0, 0.3F));
  MirroredArray separate(harness, test.accumulate ? random.normals(count) : unwritten(count));
  MirroredArray& out = test.in_place ? x : separate;
  const auto op = [&](Side side) {
    return NormOp{.kind = test.kind,
                  .x = x.on<float>(side),
                  .rows = test.rows,
                  .columns = test.columns,
                  .weight = weight.on<float>(side),
                  .bias = bias.on<float>(side),
                  .epsilon = 1e-5F,
                  .out = out.on<float>(side),
                  .accumulate = test.accumulate,
                  .out_scale = out_scale.on<float>(side)};
  };

  harness.ops().norm(op(Side::Device));
  const std::vector<reference::Estimate> expected = reference::norm(op(Side::Host));
  require_match(out.download(), expected, test.columns,
                fmt::format("{} over {} rows of {}", test.kind == NormOp::Kind::Rms ? "RMSNorm" : "LayerNorm",
                            test.rows, test.columns));
}

void check_pointwise(Device& device, Stream& stream, const PointwiseCase& test) {
  OpHarness harness(device, stream);
  Random random;
  // With a gap, each array has a stride of its own.
  const int out_stride = test.columns + test.gap;
  const int x_stride = test.in_place ? out_stride : out_stride + test.gap;
  const int times_stride = out_stride + 2 * test.gap;
  const auto stated = [&](int stride) { return test.gap == 0 ? 0 : stride; };
  MirroredArray x(harness, random.rows(test.rows, x_stride, test.edit));
  MirroredArray times(harness, random.rows(test.times ? test.rows : 0, times_stride));
  MirroredArray separate(harness, test.accumulate ? random.rows(test.rows, out_stride)
                                                  : unwritten(static_cast<size_t>(test.rows) * out_stride));
  MirroredArray& out = test.in_place ? x : separate;
  const auto op = [&](Side side) {
    return PointwiseOp{.x = x.on<float>(side),
                       .rows = test.rows,
                       .columns = test.columns,
                       .input_scale = test.input_scale,
                       .activation = test.activation,
                       .scale = test.scale,
                       .times = times.on<float>(side),
                       .out = out.on<float>(side),
                       .accumulate = test.accumulate,
                       .x_stride = stated(x_stride),
                       .times_stride = stated(times_stride),
                       .out_stride = stated(out_stride)};
  };

  harness.ops().pointwise(op(Side::Device));
  const std::vector<reference::Estimate> results = reference::pointwise(op(Side::Host));
  std::vector<reference::Estimate> expected = out.unchanged();
  for (ptrdiff_t row = 0; row < test.rows; ++row)
    std::copy_n(&results[row * test.columns], test.columns, &expected[row * out_stride]);
  require_match(out.download(), expected, out_stride,
                fmt::format("activation number {} over {} rows of {}",
                            static_cast<int>(test.activation.function), test.rows, test.columns));
}

}  // namespace trivet
