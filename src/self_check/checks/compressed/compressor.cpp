#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "base/half.h"
#include "ops/reference/compressed.h"
#include "self_check/checks/compressed/checks.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {
namespace {

BySequence<float> take_entries(const CompressedSteps& feeder, const PagedEntries& shape,
                               std::vector<uint16_t> pages) {
  BySequence<float> entries(feeder.sequences());
  for (int sequence = 0; sequence < feeder.sequences(); ++sequence) {
    for (int i = 0; i < feeder.lengths()[sequence] / shape.ratio * shape.size; ++i) {
      uint16_t& f16 = pages[feeder.offset_of(shape, sequence, i)];
      entries[sequence].push_back(half_to_float(std::exchange(f16, CompressedSteps::kStaleF16)));
    }
  }
  if (pages != feeder.stale_pages(shape))
    throw WrongResult("the compressor wrote outside the complete blocks");
  return entries;
}

}  // namespace

BySequence<float> check_compressor(Device& device, Stream& stream, const CompressorCase& shape,
                                   const RunSchedule& schedule) {
  CompressedSteps feeder(device, stream, schedule, shape.rotated);
  OpHarness& harness = feeder.harness();
  const int width = shape.series * shape.size;
  const BySequence<float> values = feeder.draw(width);
  const BySequence<float> scores = feeder.draw(width, shape.score_deviation);
  const std::vector<float> bias = feeder.random().normals(shape.ratio * width);
  const std::vector<float> gains = feeder.random().gains(shape.size);

  CompressOp op{.series = shape.series,
                .position_bias = harness.input(bias).data(),
                .norm = {harness.input(gains).data(), 0.01F},
                .rope = feeder.rope(),
                .entries = {.size = shape.size, .ratio = shape.ratio}};
  const auto pages = harness.output(feeder.stale_pages(op.entries));
  op.entries.pages = pages.data();
  op.unfinished = feeder.slots<float>(op.state_bytes());
  for (const auto& step : feeder.steps()) {
    op.batch = step.batch;
    op.values = feeder.upload(step, values, width, NAN);
    op.scores = feeder.upload(step, scores, width, NAN);
    harness.ops().compressed().compress(op);
  }

  BySequence<float> entries = take_entries(feeder, op.entries, harness.download(pages));
  op.position_bias = bias.data();
  op.norm.weight = gains.data();
  op.rope = feeder.host_rope();
  for (int i = 0; i < feeder.sequences(); ++i) {
    op.batch = {.tokens = feeder.lengths()[i]};
    op.values = values[i].data();
    op.scores = scores[i].data();
    require_match(entries[i], reference::compress(op), shape.size,
                  fmt::format("compressed blocks of sequence {}", i));
  }
  return entries;
}

}  // namespace trivet
