#include "self_check/rigs/hyper_rig.h"

#include "ops/reference/hyper.h"
#include "self_check/rigs/twin.h"
#include "self_check/rigs/wrong_result.h"

namespace trivet {

void check_hyper_connection(Device& device, Stream& stream, const HyperShape& shape) {
  const int tokens = shape.tokens;
  const int count = shape.count;
  const int width = shape.width;
  const int mixes = hyper_mix_count(count);
  Workbench bench(device, stream);
  Random random;
  Twin streams(bench, random.normals(tokens * count * width), shape.type);
  Twin weights(bench, random.normals(mixes * count * width, 0.02F));
  Twin scale(bench, random.gains(3));
  Twin base(bench, random.normals(mixes));
  Twin norm(bench, random.gains(width));
  Twin post(bench, unwritten(tokens * count));
  Twin comb(bench, unwritten(tokens * count * count));
  Twin out(bench, unwritten(tokens * width), shape.type);
  std::byte* scratch = bench.scratch(hyper_scratch_bytes(shape));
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
  bench.ops().hyper().pre(op(Side::Device));
  const reference::HyperResults expected = reference::hyper_pre(op(Side::Host));
  require_match(out.download(), expected.out, width, "the sublayer's input");
  require_match(post.download(), expected.post, count, "post");
  require_match(comb.download(), expected.comb, count * count, "comb");
}

}  // namespace trivet
