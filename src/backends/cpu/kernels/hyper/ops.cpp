#include <cmath>

#include "backends/cpu/families.h"
#include "backends/cpu/kernels/hyper/gated_streams.h"
#include "backends/cpu/kernels/hyper/gates.h"
#include "backends/cpu/kernels/hyper/product.h"
#include "backends/cpu/kernels/hyper/values.h"
#include "base/arithmetic.h"

namespace trivet::cpu {
namespace {

using StreamGates = std::array<float, HyperShape::kMaxCount>;

int64_t stream_start(const HyperShape& shape, int64_t token, int stream) {
  return (token * shape.count + stream) * shape.width;
}

void update_run(const HyperPostOp& op, int64_t token, int first, int size) {
  const auto& [tokens, count, width, type] = op.shape;
  ValueRun x;
  x.read(op.update.x, type, token * width + first, size);
  std::array<ValueRun, HyperShape::kMaxCount> old;
  for (int i = 0; i < count; ++i)
    old[i].read(op.streams, type, stream_start(op.shape, token, i) + first, size);

  ValueRun sum;
  for (int j = 0; j < count; ++j) {
    sum.clear(size);
    sum.add(op.update.post[token * count + j], x);
    for (int i = 0; i < count; ++i) sum.add(op.update.comb[(token * count + i) * count + j], old[i]);
    sum.write(op.update.out, type, stream_start(op.shape, token, j) + first);
  }
}

/// Writes a token's post and comb, and returns its pre.
StreamGates gates_from_sums(const HyperPreOp& op, int token) {
  const int count = op.mixes();
  std::array<float, hyper_mix_count(HyperShape::kMaxCount)> mixes{};
  float squares = 0;
  for (int64_t part = 0; part < op.sums.parts; ++part) {
    const int64_t row = part * op.shape.tokens + token;
    for (int k = 0; k < count; ++k) mixes[k] += op.sums.products[row * count + k];
    squares += op.sums.squares[row];
  }
  const float rms = std::sqrt(squares / static_cast<float>(op.shape.count * op.shape.width) + op.rms_epsilon);
  for (int k = 0; k < count; ++k) mixes[k] /= rms;
  StreamGates pre{};
  hyper_gates(op.gates, op.shape.count, token, mixes.data(), pre.data());
  return pre;
}

/// With a norm this makes two passes over the streams. The second finds them in the cache.
void collapse_token(const HyperPreOp& op, int token) {
  const HyperShape& shape = op.shape;
  const StreamGates pre = gates_from_sums(op, token);
  ValueRun sum;
  ValueRun term;
  const auto collapse = [&](int first, int size) {
    sum.clear(size);
    for (int i = 0; i < shape.count; ++i) {
      term.read(op.streams, shape.type, stream_start(shape, token, i) + first, size);
      sum.add(pre[i], term);
    }
  };

  float squares = 0;
  if (op.norm.weight != nullptr) {
    for_each_run(0, shape.width, [&](int first, int size) {
      collapse(first, size);
      squares += sum.sum_of_squares();
    });
  }
  for_each_run(0, shape.width, [&](int first, int size) {
    collapse(first, size);
    if (op.norm.weight != nullptr) {
      const float factor = 1 / std::sqrt(squares / static_cast<float>(shape.width) + op.norm.epsilon);
      term.read(op.norm.weight, op.norm.type, first, size);
      for (int i = 0; i < sum.vectors(); ++i) sum[i] = sum[i] * factor * term[i];
    }
    sum.write(op.out, shape.type, int64_t{token} * shape.width + first);
  });
}

class CpuHyperOps final : public HyperOps {
 public:
  explicit CpuHyperOps(ThreadPool& pool) : pool_(pool) {}

 private:
  template <class Body>
  void for_each_item(int count, const Body& body) {
    pool_.parallel_for(count, body, ThreadPool::Schedule::Guided);
  }

  void queue_gates(const HyperGatesOp& op) override {
    for_each_item(op.tokens, [&](int token) {
      const float* mixes = op.mixes + int64_t{token} * hyper_mix_count(op.count);
      hyper_gates(op.gates, op.count, token, mixes, op.pre + int64_t{token} * op.count);
    });
  }

  void queue_expand(const HyperExpandOp& op) override {
    const size_t bytes = row_bytes(op.shape.type, op.shape.width);
    for_each_item(op.shape.tokens, [&](size_t token) {
      for (int i = 0; i < op.shape.count; ++i) {
        std::memcpy(static_cast<std::byte*>(op.streams) + (token * op.shape.count + i) * bytes,
                    static_cast<const std::byte*>(op.x) + token * bytes, bytes);
      }
    });
  }

  void queue_post(const HyperPostOp& op) override {
    const int runs = ceil_div(op.shape.width, ValueRun::kCapacity);
    for_each_item(op.shape.tokens * runs, [&](int item) {
      const int first = item % runs * ValueRun::kCapacity;
      update_run(op, item / runs, first, std::min(ValueRun::kCapacity, op.shape.width - first));
    });
  }

  void queue_product(const HyperProductOp& op) override { hyper_product(op, pool_); }

  void queue_pre(const HyperPreOp& given) override {
    HyperPreOp op = given;
    const auto& [tokens, count, width, type] = given.shape;
    if (op.update.x != nullptr) {
      queue_post({op.shape, op.streams, op.update});
      op.streams = op.update.out;
    }
    if (op.weights != nullptr) {
      // The number of slabs does not depend on the batch size, so neither does a token's result.
      op.sums =
          hyper_scratch_sums(op, std::min(kHyperScratchParts, ceil_div(count * width, ValueRun::kCapacity)));
      queue_product({tokens, count * width, op.mixes(), type, op.streams, op.weights, op.sums});
    }
    for_each_item(tokens, [&](int token) { collapse_token(op, token); });
  }

  void queue_stream_norm(const StreamNormOp& op) override {
    for_each_item(op.shape.rows(), [&](int row) { normalize_stream(op, row); });
  }

  void queue_stream_mean(const StreamMeanOp& op) override {
    for_each_item(op.shape.tokens, [&](int token) { average_streams(op, token); });
  }

  void queue_stream_inject(const StreamInjectOp& op) override {
    for_each_item(op.shape.rows(), [&](int row) { inject_into_stream(op, row); });
  }

  void queue_stream_score(const StreamScoreOp& op) override {
    for_each_item(op.shape.rows(), [&](int row) { score_stream(op, row); });
  }

  ThreadPool& pool_;
};

}  // namespace

std::unique_ptr<HyperOps> hyper_ops(ThreadPool& pool) { return std::make_unique<CpuHyperOps>(pool); }

}  // namespace trivet::cpu
