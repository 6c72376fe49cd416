#include "self_check/checks/dilated_conv.h"

#include <fmt/format.h>

#include <cmath>

#include "ops/reference/recurrent.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {

void check_dilated_conv(Device& device, Stream& stream, const DilatedConvCase& shape,
                        const RunSchedule& schedule) {
  constexpr float kEarlierOutput = 0.5F;
  CompressedSteps feeder(device, stream, schedule, /*rotated=*/0);
  OpHarness& harness = feeder.harness();
  const BySequence<float> inputs = feeder.draw(shape.channels);
  const std::vector<float> taps = feeder.random().normals(static_cast<size_t>(shape.channels) * shape.width);
  DilatedConvOp op{.channels = shape.channels,
                   .width = shape.width,
                   .dilation = shape.dilation,
                   .weight = harness.input(taps).data()};
  op.slot_stride = int64_t{op.cells()} * op.channels + 1;
  op.state = feeder.slots<float>(sizeof(float) * op.slot_stride).slots;

  BySequence<float> outputs(feeder.sequences());
  for (const auto& step : feeder.steps()) {
    const auto out = harness.output(std::vector(step.tokens.size() * op.channels, kEarlierOutput));
    op.batch = step.batch;
    op.x = feeder.upload(step, inputs, op.channels, NAN);
    op.out = out.data();
    harness.ops().recurrent().dilated_conv(op);

    const std::vector<float> rows = harness.download(out);
    for (auto row = rows.begin(); const auto& [sequence, position] : step.tokens) {
      if (position != CompressedSteps::kPadding) {
        outputs[sequence].insert(outputs[sequence].end(), row, row + op.channels);
      } else if (std::count(row, row + op.channels, kEarlierOutput) != op.channels) {
        throw WrongResult("the dilated convolution changed the output of padding");
      }
      row += op.channels;
    }
  }

  op.weight = taps.data();
  for (int i = 0; i < feeder.sequences(); ++i) {
    std::vector<float> earlier(inputs[i].size(), kEarlierOutput);
    op.batch = {.tokens = feeder.lengths()[i]};
    op.x = inputs[i].data();
    op.out = earlier.data();
    require_match(outputs[i], reference::dilated_conv(op), op.channels,
                  fmt::format("dilated convolution of sequence {}", i));
  }
}

}  // namespace trivet
