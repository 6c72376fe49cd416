#include "self_check/checks/gated_streams.h"

#include <fmt/format.h>

#include "ops/hyper.h"
#include "ops/reference/gated_streams.h"
#include "self_check/harness/mirrored_array.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {

void check_gated_streams(Device& device, Stream& stream, const StreamShape& shape, const RowEdit& edit) {
  OpHarness harness(device, stream);
  Random random;
  const std::vector<float> streams = random.rows(shape.rows(), shape.width, edit);
  const std::vector<float> others = random.normals(streams.size(), 3);
  const std::vector<float> weight = random.gains(static_cast<size_t>(shape.count) * shape.width);
  const std::vector<float> x = random.rows(shape.tokens, shape.width);
  const std::vector<float> logits = random.normals(shape.rows(), 8);

  // make_op(where the inputs go, the output)
  const auto check = [&](std::string_view name, auto method, auto definition, std::vector<float> initial,
                         auto make_op) {
    const DeviceArray<float> out = harness.output(initial);
    (harness.ops().hyper().*method)(make_op(Placer{&harness}, out.data()));
    require_match(
        harness.download(out), definition(make_op(Placer{}, initial.data())), shape.width,
        fmt::format("{} {} streams of {}, for {} tokens", name, shape.count, shape.width, shape.tokens));
  };
  for (const bool has_input_in_output : {false, true}) {
    const std::vector<float> initial = has_input_in_output ? streams : unwritten(streams.size());
    check("the norm of", &HyperOps::stream_norm, reference::stream_norm, initial,
          [&](Placer place, float* out) {
            return StreamNormOp{shape, has_input_in_output ? out : place(streams), place(weight), 0.01F, out};
          });
    check("the injection into", &HyperOps::stream_inject, reference::stream_inject, initial,
          [&](Placer place, float* out) {
            return StreamInjectOp{shape, place(x), place(logits), 0.25F, 2, out, has_input_in_output};
          });
  }
  check("the gated mean of", &HyperOps::stream_mean, reference::stream_mean, unwritten(x.size()),
        [&](Placer place, float* out) {
          return StreamMeanOp{shape, place(streams), place(others), out};
        });
  check("the scores of", &HyperOps::stream_score, reference::stream_score, unwritten(logits.size()),
        [&](Placer place, float* out) {
          return StreamScoreOp{shape, place(streams), place(others), out};
        });
}

}  // namespace trivet
