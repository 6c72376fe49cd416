#include "self_check/checks/hyper.h"

#include "ops/reference/hyper.h"
#include "self_check/harness/mirrored_array.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {

void check_hyper_connection(Device& device, Stream& stream, const HyperShape& shape) {
  const int tokens = shape.tokens;
  const int count = shape.count;
  const int width = shape.width;
  const int mixes = hyper_mix_count(count);
  OpHarness harness(device, stream);
  Random random;
  MirroredArray streams(harness, random.normals(tokens * count * width), shape.type);
  MirroredArray weights(harness, random.normals(mixes * count * width, 0.02F));
  MirroredArray scale(harness, random.gains(3));
  MirroredArray base(harness, random.normals(mixes));
  MirroredArray norm(harness, random.gains(width));
  MirroredArray post(harness, unwritten(tokens * count));
  MirroredArray comb(harness, unwritten(tokens * count * count));
  MirroredArray out(harness, unwritten(tokens * width), shape.type);
  std::byte* scratch = harness.scratch(hyper_scratch_bytes(shape));
  const auto op = [&](Side side) {
    return HyperPreOp{.shape = shape,
                      .streams = streams.on(side),
                      .weights = weights.on<float>(side),
                      .gates = {.scale = scale.on<float>(side),
                                .base = base.on<float>(side),
                                .post = post.on<float>(side),
                                .comb = comb.on<float>(side)},
                      .norm = {.weight = norm.on(side), .epsilon = 1e-6F},
                      .out = out.on(side),
                      .scratch = scratch};
  };
  harness.ops().hyper().pre(op(Side::Device));
  const reference::HyperResults expected = reference::hyper_pre(op(Side::Host));
  require_match(out.download(), expected.out, width, "the sublayer's input");
  require_match(post.download(), expected.post, count, "post");
  require_match(comb.download(), expected.comb, count * count, "comb");
}

}  // namespace trivet
