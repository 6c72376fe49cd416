#include "tools/quantize/low_bits.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/thread_pool.h"
#include "quant/decode.h"
#include "quant/encode.h"

namespace trivet {
namespace {

/// Whether the weights come back from the format with no more error than F16 puts on their scale.
bool survive(std::span<const float> weights, TensorType format) {
  std::vector<std::byte> blocks(row_bytes(format, std::ssize(weights)));
  std::vector<float> decoded(weights.size());
  encode_weights(format, weights, blocks.data());
  decode_weights(format, blocks.data(), decoded);
  return std::ranges::equal(weights, decoded, [](float before, float after) {
    return std::abs(after - before) <= std::max(std::abs(before) * 0x1p-11F, 0x1p-25F);
  });
}

bool can_hold(TensorType format, const Tensor& tensor, ThreadPool& pool) {
  constexpr int64_t kPieceWeights = 1 << 18;
  const int64_t step = ceil_div(kPieceWeights, tensor.columns());
  std::atomic<bool> holds = true;
  pool.parallel_for(static_cast<int>(ceil_div(tensor.rows(), step)), [&](int piece) {
    if (!holds) return;
    const int64_t rows = std::min(step, tensor.rows() - piece * step);
    std::vector<std::byte> scratch;
    std::vector<float> weights(rows * tensor.columns());
    decode_weights(tensor.type, tensor.read_rows(piece * step, rows, scratch).data(), weights);
    if (!survive(weights, format)) holds = false;
  });
  return holds;
}

}  // namespace

void keep_low_bits_lossless(const ModelFile& model, TensorType format, std::vector<Tensor>& targets,
                            int threads) {
  if (format != TensorType::Q1_0 && format != TensorType::Q2_0) return;
  ThreadPool pool(threads);
  for (size_t i = 0; i < targets.size(); ++i) {
    const Tensor& source = model.tensors[i];
    if (targets[i].type == format && source.type != format && !can_hold(format, source, pool))
      targets[i].type = TensorType::Q8_0;
  }
  if (std::ranges::count(targets, format, &Tensor::type) > 0) return;
  fail("{} has no unpacked matrix of {} weights, and {} would ruin any other; choose Q4_K_M",
       model.path.string(), format == TensorType::Q1_0 ? "binary" : "ternary", type_info(format).name);
}

}  // namespace trivet
