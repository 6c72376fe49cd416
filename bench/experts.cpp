// Times one mixture-of-experts block at the shapes of published models, with random weights.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/log.h"
#include "base/stopwatch.h"
#include "device/registry.h"
#include "ops/experts.h"
#include "self_check/harness/op_harness.h"

namespace trivet {
namespace {

using enum TensorType;

struct Shape {
  std::string_view name;
  int width;
  int hidden;
  int experts;
  int chosen;
  TensorType gate;
  TensorType down;
  std::optional<TensorType> shared;  ///< its gate's format
  bool has_biases = false;
};

constexpr std::array kShapes{
    Shape{"Qwen3.5-35B-A3B", 2048, 512, 256, 8, Q4_K, Q6_K, Q4_K},
    Shape{"Qwen3-30B-A3B", 2048, 768, 128, 8, Q4_K, Q4_K, {}},
    Shape{"gpt-oss-20b", 2880, 2880, 32, 4, MXFP4, MXFP4, {}, true},
    Shape{"DeepSeek-V4-Flash", 4096, 2048, 256, 6, MXFP4, MXFP4, Q8_0},
};
constexpr int kMostTokens = 512;

/// Enough layers that no cache holds the chosen experts from one turn to the next.
class Layers {
 public:
  Layers(Device& device, Stream& stream, const Shape& shape, MemoryKind kind)
      : stream_(stream), device_(device), bench_(device, stream, matmul_limits(1, 1)), kind_(kind) {
    const size_t values = size_t{kMostTokens} * shape.width;
    const ExpertLimits limits{kMostTokens, shape.width, shape.hidden, shape.experts, shape.chosen};
    route_ = {.x = bench_.input(random_.normals(values)).data(),
              .width = shape.width,
              .norm = {bench_.input(random_.gains(shape.width)).data(), 1e-6F},
              .experts = shape.experts,
              .chosen = shape.chosen,
              .normalized = bench_.output(std::vector<float>(values)).data(),
              .choices = bench_.output(std::vector<ExpertChoice>(size_t{kMostTokens} * shape.chosen)).data(),
              .scratch = buffers_.emplace_back(device, expert_scratch_bytes(limits)).span().data};
    float* out = bench_.output(std::vector<float>(values)).data();
    const int64_t chosen_weights = int64_t{3} * shape.width * shape.hidden * shape.chosen;
    while (std::ssize(mixes_) * chosen_weights < 300'000'000) add_layer(shape, out);
  }

  /// For one layer: the best of several turns.
  double microseconds(int tokens, bool mixes) {
    const auto recording = stream_.record([&] {
      for (int turn = 0; turn < kTurns; ++turn) run(tokens, mixes);
    });
    double best = INFINITY;
    for (int i = 0; i < 3; ++i) {
      Stopwatch watch;
      recording->replay();
      stream_.synchronize();
      best = std::min(best, watch.lap());
    }
    return best * 1e6 / kTurns / static_cast<double>(mixes_.size());
  }

 private:
  static constexpr int kTurns = 8;

  void run(int tokens, bool mixes) {
    for (size_t i = 0; i < mixes_.size(); ++i) {
      route_.tokens = mixes_[i].tokens = tokens;
      route_.router = routers_[i];
      bench_.ops().experts().route(route_);
      if (mixes) bench_.ops().experts().mix(mixes_[i]);
    }
  }

  void add_layer(const Shape& shape, float* out) {
    routers_.push_back(bench_.input(random_.normals(size_t{1} * shape.experts * shape.width, 0.02F)).data());
    MixExpertsOp op{.x = route_.normalized,
                    .width = shape.width,
                    .experts = shape.experts,
                    .chosen = shape.chosen,
                    .choices = route_.choices,
                    .routed = bank(shape, shape.experts, shape.gate, shape.down, kind_),
                    .out = out,
                    .accumulate = true,
                    .scratch = route_.scratch};
    if (is_pinned(kind_)) op.staging = {staging_.span().data, staging_.span().size};
    if (shape.shared)
      op.shared = bank(shape, 1, *shape.shared, shape.shared == shape.gate ? shape.down : *shape.shared,
                       MemoryKind::Device);
    mixes_.push_back(op);
  }

  ExpertBank bank(const Shape& shape, int count, TensorType gate, TensorType down, MemoryKind kind) {
    const auto matrices = [&](TensorType type, int rows, int columns) {
      const StoredMatrix stored = random_.matrix(type, Layout::kRowGroup, columns);
      const Buffer group(device_, device_.layout().matrix_bytes(type, stored.rows, columns),
                         MemoryKind::Pinned);
      device_.layout().pack_rows(type, stored.rows, columns, stored.bytes.data(), group.span().data);
      const Span all =
          buffers_.emplace_back(device_, group.span().size * (count * rows / stored.rows), kind).span();
      fill(group.span(), all);
      const float* bias = bench_.input(random_.normals(shape.has_biases ? count * rows : 0)).data();
      return ExpertMatrices{{all.data, type, rows, columns}, bias};
    };
    return {0, count, matrices(gate, shape.hidden, shape.width), matrices(gate, shape.hidden, shape.width),
            matrices(down, shape.width, shape.hidden)};
  }

  void fill(const Span& pattern, const Span& all) {
    stream_.copy(pattern, all.slice(0, pattern.size));
    for (size_t done = pattern.size; done < all.size; done *= 2) {
      const size_t size = std::min(done, all.size - done);
      stream_.copy(all.slice(0, size), all.slice(done, size));
    }
    stream_.synchronize();
  }

  Stream& stream_;
  Device& device_;
  std::vector<Buffer> buffers_;
  Buffer staging_{device_, size_t{64} << 20};
  OpHarness bench_;
  MemoryKind kind_;
  Random random_;
  RouteOp route_;
  std::vector<const float*> routers_;
  std::vector<MixExpertsOp> mixes_;
};

void measure(Device& device, std::string_view model, MemoryKind kind) {
  fmt::print("| model | tokens | routing, us | whole block, us |\n|---|--:|--:|--:|\n");
  const auto stream = device.create_stream({});
  for (const Shape& shape : kShapes) {
    if (!shape.name.starts_with(model)) continue;
    Layers layers(device, *stream, shape, kind);
    for (const int tokens : {1, 4, 16, 32, kMostTokens}) {
      fmt::print("| {} | {} | {:.1f} | {:.1f} |\n", shape.name, tokens, layers.microseconds(tokens, false),
                 layers.microseconds(tokens, true));
    }
  }
}

}  // namespace
}  // namespace trivet

int main(int argc, char** argv) {
  using trivet::MemoryKind;
  if (argc < 2 || argc > 4 || (argc == 4 && std::string_view(argv[3]) != "host")) {
    trivet::log_info("Usage: bench_experts DEVICE [MODEL [host]]");
    return 2;
  }
  try {
    trivet::DeviceRegistry registry;
    trivet::measure(registry.find(argv[1]), argc > 2 ? argv[2] : "",
                    argc > 3 ? MemoryKind::PinnedWeights : MemoryKind::Device);
  } catch (const std::exception& error) {
    trivet::log_info(error.what());
    return 1;
  }
}
