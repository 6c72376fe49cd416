#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "ops/reference/compressed.h"
#include "self_check/checks/compressed/checks.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {
namespace {

BySequence<int32_t> draw_blocks(CompressedSteps& feeder, const CompressedAttentionCase& shape) {
  constexpr int32_t kFarOutside = 1 << 28;
  BySequence<int32_t> chosen(feeder.sequences());
  for (int sequence = 0; sequence < feeder.sequences() && shape.chosen > 0; ++sequence) {
    for (int position = 0; position < feeder.lengths()[sequence]; ++position) {
      std::vector<int32_t> blocks((position + 1) / shape.ratio);
      std::iota(blocks.begin(), blocks.end(), 0);
      feeder.random().shuffle(blocks);
      blocks.resize(shape.chosen, kFarOutside);
      std::ranges::sort(blocks);
      chosen[sequence].insert(chosen[sequence].end(), blocks.begin(), blocks.end());
    }
  }
  return chosen;
}

/// Appends each token's heads to its sequence's results.
void attend_in_step(OpHarness& harness, CompressedAttentionOp op, const CompressedSteps::Step& step,
                    BySequence<float>& results) {
  const auto out = harness.output(std::vector(step.tokens.size() * op.heads * op.size, NAN));
  op.batch = step.batch;
  op.out = out.data();
  op.own_entries = harness.scratch<uint16_t>(sizeof(uint16_t) * step.tokens.size() * op.size);
  harness.ops().compressed().attention(op);

  const std::vector<float> values = harness.download(out);
  const int width = op.heads / op.groups * op.size;
  for (int i = 0; i < op.groups * op.batch.tokens; ++i) {
    const int token = i / op.groups;
    const auto part = std::span(values).subspan((i % op.groups * op.batch.tokens + token) * width, width);
    const auto [sequence, position] = step.tokens[token];
    if (position != CompressedSteps::kPadding) {
      results[sequence].insert(results[sequence].end(), part.begin(), part.end());
    } else if (std::ranges::count(part, 0.0F) != width) {
      throw WrongResult("compressed attention gave a padding row something other than zeros");
    }
  }
}

}  // namespace

void check_compressed_attention(Device& device, Stream& stream, const CompressedAttentionCase& shape,
                                const RunSchedule& schedule) {
  CompressedSteps feeder(device, stream, schedule, shape.rotated);
  OpHarness& harness = feeder.harness();
  const BySequence<float> q = feeder.draw(shape.heads * shape.size, 3);
  const BySequence<float> kv = feeder.draw(shape.size, 0.2F);
  const BySequence<int32_t> chosen = draw_blocks(feeder, shape);
  const std::vector<float> gains = feeder.random().gains(shape.size);
  const std::vector<float> sinks = feeder.random().normals(shape.heads, shape.sink_deviation);
  CompressedAttentionOp op{.heads = shape.heads,
                           .size = shape.size,
                           .norm = {harness.input(gains).data(), 0.01F},
                           .rope = feeder.rope(),
                           .scale = 1.5F / std::sqrt(static_cast<float>(shape.size)),
                           .sinks = harness.input(sinks).data(),
                           .window = shape.window,
                           .blocks = {.size = shape.size, .ratio = shape.ratio},
                           .chosen_count = shape.chosen,
                           .groups = shape.groups};
  const BySequence<float> blocks = feeder.draw_entries(op.blocks);
  op.recent = feeder.slots<uint16_t>(op.state_bytes());
  op.partials = harness.scratch<float>(op.partial_bytes());

  BySequence<float> results(feeder.sequences());
  for (const auto& step : feeder.steps()) {
    op.q = feeder.upload(step, q, op.heads * op.size, 1.0F);
    op.kv = feeder.upload(step, kv, op.size, NAN);
    op.chosen = feeder.upload(step, chosen, op.chosen_count, -1);
    attend_in_step(harness, op, step, results);
  }

  op.norm.weight = gains.data();
  op.rope = feeder.host_rope();
  op.sinks = sinks.data();
  for (int i = 0; i < feeder.sequences(); ++i) {
    op.batch = {.tokens = feeder.lengths()[i]};
    op.q = q[i].data();
    op.kv = kv[i].data();
    op.chosen = shape.chosen > 0 ? chosen[i].data() : nullptr;
    require_match(results[i], reference::attend(op, blocks[i]), op.size,
                  fmt::format("compressed attention of sequence {}", i));
  }
}

}  // namespace trivet
