#include "self_check/tuning/decode_benchmark.h"

#include <algorithm>
#include <cmath>

#include "base/stopwatch.h"

namespace trivet {
namespace {

/// The feed-forward block's width, as a multiple of the model's.
constexpr int kExpansion = 3;

}  // namespace

DecodeBenchmark::DecodeBenchmark(Device& device, TensorType type, int width, size_t cold_bytes)
    : device_(device),
      width_(width),
      limits_(matmul_limits(1, kExpansion * width)),
      workspace_(device, device.layout().workspace_bytes(limits_)),
      start_(device, sizeof(float) * width, MemoryKind::Pinned),
      result_(device, sizeof(float) * width, MemoryKind::Pinned),
      stream_(device.create_stream({})),
      harness_(device, *stream_) {
  constexpr int kRows = 4 * Layout::kRowGroup;
  Random random;
  const StoredMatrix narrow = random.matrix(type, kRows, width);
  const StoredMatrix wide = random.matrix(type, kRows, kExpansion * width);
  const auto matrix = [&](const StoredMatrix& stored, int rows) {
    if (layers_.empty()) layer_bytes_ += device.layout().matrix_bytes(type, rows, stored.columns);
    return harness_.repeat(stored, rows / kRows);
  };
  do {
    layers_.push_back({matrix(narrow, width * 3 / 2), matrix(narrow, width),
                       matrix(narrow, kExpansion * width), matrix(narrow, kExpansion * width),
                       matrix(wide, width)});
  } while (layers_.size() * layer_bytes_ < cold_bytes);

  norm_ = {harness_.input(random.gains(width)).data(), 1e-6F};
  residual_ = harness_.output(std::vector<float>(width));
  hidden_ = harness_.output(std::vector<float>(limits_.columns)).data();
}

void DecodeBenchmark::queue_layer(Ops& ops, const Layer& layer) const {
  float* const x = residual_.data();
  const auto add = [&](const Matrix& weights) {
    ops.project(
        {.x = hidden_, .tokens = 1, .projections = {{{weights, nullptr, x, width_}}}, .accumulate = true});
  };
  ops.project(
      {.x = x, .tokens = 1, .norm = norm_, .projections = {{{layer.in, nullptr, hidden_, layer.in.rows}}}});
  add(layer.out);
  ops.gated_project({x, 1, norm_, layer.gate, layer.up, hidden_, layer.gate.rows});
  add(layer.down);
}

StepTime DecodeBenchmark::time(const StreamOptions& options, int layers) {
  // A stream's Waiter takes a few rounds to learn how long the work lasts.
  constexpr int kRounds = 8;
  const std::unique_ptr<Stream> stream = device_.create_stream(options);
  const std::unique_ptr<Ops> ops = stream->create_ops(limits_, workspace_.span());
  const std::unique_ptr<Recording> step = stream->record([&] {
    stream->copy(start_.span(), residual_.span);
    for (int i = 0; i < layers; ++i) queue_layer(*ops, layers_[i % layers_.size()]);
    stream->copy(residual_.span, result_.span());
  });

  double best = INFINITY;
  for (int round = 0; round < kRounds; ++round) {
    // Each round has another input, so that a replay which misses a copy shows.
    std::ranges::copy(Random(round).normals(width_), start_.span().as<float>());
    Stopwatch watch;
    step->replay();
    stream->synchronize();
    best = std::min(best, watch.lap());
  }
  const auto* bits = result_.span().as<uint32_t>();
  StepTime time{best / layers, step->is_graph(), {bits, bits + width_}};
  std::fill_n(result_.span().as<float>(), width_, 0.0F);
  return time;
}

}  // namespace trivet
