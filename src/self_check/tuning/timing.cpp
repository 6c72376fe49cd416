#include "self_check/tuning/timing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "base/stopwatch.h"
#include "self_check/cases.h"
#include "self_check/harness/host_batch.h"

namespace trivet {
namespace {

struct Sizes {
  int rows;
  int columns;
  int prompt;
  int kv_heads;
  /// Decoding goes through this many bytes of weights in turn, so that no cache holds them.
  size_t cold_bytes;
  /// Decode attends to this many positions, for the same reason.
  int cold_depth;
};

constexpr Sizes kOnGpu{.rows = 12288,
                       .columns = 4096,
                       .prompt = 512,
                       .kv_heads = 8,
                       .cold_bytes = size_t{128} << 20,
                       .cold_depth = 32768};
constexpr Sizes kElsewhere{
    .rows = 128, .columns = 512, .prompt = 32, .kv_heads = 1, .cold_bytes = 1, .cold_depth = 512};

double time_matmul(Device& device, Stream& stream, const Sizes& sizes, TensorType type, int tokens) {
  Random random;
  OpHarness harness(device, stream, matmul_limits(tokens, sizes.columns));
  const StoredMatrix rows = random.matrix(type, Layout::kRowGroup, sizes.columns);
  const size_t bytes = device.layout().matrix_bytes(type, sizes.rows, sizes.columns);
  std::vector<Matrix> matrices(tokens == 1 ? ceil_div(sizes.cold_bytes, bytes) : 1);
  for (Matrix& matrix : matrices) matrix = harness.repeat(rows, sizes.rows / rows.rows);

  ProjectOp op{.x = harness.input(random.normals(static_cast<size_t>(tokens) * sizes.columns)).data(),
               .tokens = tokens,
               .norm = {harness.input(random.gains(sizes.columns)).data(), 1e-6F}};
  float* const out = harness.output(std::vector<float>(static_cast<size_t>(tokens) * sizes.rows)).data();
  const double seconds = best_seconds(stream, [&] {
    for (const Matrix& matrix : matrices) {
      op.projections[0] = {matrix, nullptr, out, sizes.rows};
      harness.ops().project(op);
    }
  });
  return seconds / static_cast<double>(matrices.size());
}

/// The seconds for attention with the last `tokens` tokens of a context.
double time_attention(Device& device, Stream& stream, const Sizes& sizes, const HeadShape& head, int tokens,
                      int context) {
  constexpr int kGroup = 4;
  const int heads = kGroup * sizes.kv_heads;
  const int kv_heads = head.is_latent ? 1 : sizes.kv_heads;
  const int value_size = head.is_latent ? kMaxHeadSize : head.size;
  const int pages = ceil_div(context, kPageTokens);
  const auto values = [&](int count, int size) { return static_cast<size_t>(tokens) * count * size; };
  Random random;
  OpHarness harness(device, stream,
                    {.tokens = tokens, .sequences = 1, .columns = 1, .heads = heads, .vocabulary = 1});
  std::vector<int32_t> in_order(pages);
  std::iota(in_order.begin(), in_order.end(), 0);
  HostBatch batch;
  batch.add_run(context - tokens, tokens, in_order);
  AttentionOp op{.batch = batch.placed({&harness}),
                 .heads = heads,
                 .kv_heads = kv_heads,
                 .head_size = head.size,
                 .q = harness.input(random.normals(values(heads, head.size))).data(),
                 .k = harness.input(random.normals(values(kv_heads, head.size))).data(),
                 .v = harness.input(random.normals(values(kv_heads, value_size))).data(),
                 // The op overwrites its queries, and the norm keeps them from shrinking over the repeats.
                 .q_norm = {harness.input(std::vector<float>(head.size, 1)).data(), 1e-6F},
                 .scale = 1 / std::sqrt(static_cast<float>(head.size)),
                 .keys = harness.cache(head.key_type, pages, kv_heads, head.size),
                 .values = harness.cache(head.value_type, pages, kv_heads, value_size),
                 .out = harness.output(std::vector<float>(values(heads, value_size))).data()};
  if (head.is_latent) {
    op.value_size = value_size;
    op.latent_q = harness.input(random.normals(values(heads, value_size))).data();
  }
  return best_seconds(stream, [&] { harness.ops().attention(op); });
}

}  // namespace

double best_seconds(Stream& stream, const std::function<void()>& queue) {
  constexpr double kBatchSeconds = 0.04;
  constexpr double kMaxBatch = 500;
  constexpr int kRounds = 3;
  const auto time_batch = [&](int count) {
    Stopwatch watch;
    for (int i = 0; i < count; ++i) queue();
    stream.synchronize();
    return watch.lap() / count;
  };
  time_batch(1);  // compiles the kernels, and maps the memory
  double best = time_batch(1);
  for (int round = 0; round < kRounds; ++round) {
    best = std::min(best, time_batch(static_cast<int>(std::clamp(kBatchSeconds / best, 1.0, kMaxBatch))));
  }
  return best;
}

double time_kernel(Device& device, KernelRole role, std::string_view kernel, const KernelNeeds& needs) {
  const Sizes& sizes = is_gpu(device.info()) ? kOnGpu : kElsewhere;
  const std::unique_ptr<Stream> stream = stream_with(device, kernel);
  double seconds = 0;
  if (role == KernelRole::PromptAttention) {
    for (const HeadShape& head : needs.heads)
      seconds += time_attention(device, *stream, sizes, head, 2 * sizes.prompt, 2 * sizes.prompt);
  } else if (role == KernelRole::DecodeAttention) {
    for (const HeadShape& head : needs.heads)
      seconds += time_attention(device, *stream, sizes, head, 1, sizes.cold_depth);
  } else {
    const int tokens = role == KernelRole::DecodeMatvec ? 1 : sizes.prompt;
    for (const TensorType type : needs.formats) seconds += time_matmul(device, *stream, sizes, type, tokens);
  }
  return seconds;
}

double matmul_rate(Device& device, const StreamOptions& options, TensorType type) {
  const Sizes& sizes = is_gpu(device.info()) ? kOnGpu : kElsewhere;
  const double operations = 2.0 * sizes.prompt * sizes.rows * sizes.columns;
  return operations / time_matmul(device, *device.create_stream(options), sizes, type, sizes.prompt);
}

}  // namespace trivet
