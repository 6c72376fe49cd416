#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "base/half.h"
#include "ops/reference/compressed.h"
#include "self_check/rigs/compressed_rigs.h"
#include "self_check/rigs/wrong_result.h"

namespace trivet {
namespace {

BySequence<float> take_entries(const CompressedSteps& rig, const PagedEntries& shape,
                               std::vector<uint16_t> pages) {
  BySequence<float> entries(rig.sequences());
  for (int sequence = 0; sequence < rig.sequences(); ++sequence) {
    for (int i = 0; i < rig.lengths()[sequence] / shape.ratio * shape.size; ++i) {
      uint16_t& half = pages[rig.offset_of(shape, sequence, i)];
      entries[sequence].push_back(half_to_float(std::exchange(half, CompressedSteps::kStaleHalf)));
    }
  }
  if (pages != rig.stale_pages(shape)) throw WrongResult("the compressor wrote outside the complete blocks");
  return entries;
}

}  // namespace

BySequence<float> check_compressor(Device& device, Stream& stream, const CompressorCase& shape,
                                   const RunSchedule& schedule) {
  CompressedSteps rig(device, stream, schedule, shape.rotated);
  Workbench& bench = rig.bench();
  const int width = shape.series * shape.size;
  const BySequence<float> values = rig.draw(width);
  const BySequence<float> scores = rig.draw(width, shape.score_deviation);
  const std::vector<float> bias = rig.random().normals(shape.ratio * width);
  const std::vector<float> gains = rig.random().gains(shape.size);

  CompressOp op{.series = shape.series,
                .position_bias = bench.input(bias).data(),
                .norm = {bench.input(gains).data(), 0.01F},
                .rope = rig.rope(),
                .entries = {.size = shape.size, .ratio = shape.ratio}};
  const auto pages = bench.output(rig.stale_pages(op.entries));
  op.entries.pages = pages.data();
  op.unfinished = rig.slots<float>(op.state_bytes());
  for (const auto& step : rig.steps()) {
    op.batch = step.batch;
    op.values = rig.upload(step, values, width, NAN);
    op.scores = rig.upload(step, scores, width, NAN);
    bench.ops().compressed().compress(op);
  }

  BySequence<float> entries = take_entries(rig, op.entries, bench.download(pages));
  op.position_bias = bias.data();
  op.norm.weight = gains.data();
  op.rope = rig.host_rope();
  for (int i = 0; i < rig.sequences(); ++i) {
    op.batch = {.tokens = rig.lengths()[i]};
    op.values = values[i].data();
    op.scores = scores[i].data();
    require_match(entries[i], reference::compress(op), shape.size,
                  fmt::format("compressed blocks of sequence {}", i));
  }
  return entries;
}

}  // namespace trivet
