#include "tools/quantize/quantize.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/printable.h"
#include "base/thread_pool.h"
#include "files/gguf/writer.h"
#include "quant/decode.h"
#include "quant/encode.h"
#include "tools/quantize/low_bits.h"
#include "tools/quantize/overwriting.h"

namespace trivet {
namespace {

/// One thread's piece of work. It fits in a core's cache.
constexpr int64_t kSliceWeights = 32768;
/// Slices for each thread between two writes.
constexpr int64_t kSlicesPerThread = 32;
/// The revision of the block formats, which llama.cpp checks.
constexpr int64_t kQuantizationVersion = 2;

void warn_if_requantizing(const ModelFile& model, const std::vector<Tensor>& targets) {
  for (size_t i = 0; i < targets.size(); ++i) {
    const TypeInfo& from = type_info(model.tensors[i].type);
    if (from.block_weights > 1 && targets[i].type != from.type &&
        type_info(targets[i].type).block_weights > 1) {
      log_warning(fmt::format(
          "{} is already quantized ({}), and the two losses add up; start from the 16-bit model if you can",
          model.path.string(), from.name));
      return;
    }
  }
}

void check_weights(std::span<const float> weights, const Tensor& tensor, TensorType type) {
  // The other formats keep their weights or their scales in F16.
  const float limit = type == TensorType::F32 || type == TensorType::I32 ? std::numeric_limits<float>::max()
                      : type == TensorType::BF16                         ? 0x1.FEp127F
                                                                         : 65504;
  const auto bad = std::ranges::find_if_not(weights, [&](float weight) { return std::abs(weight) <= limit; });
  if (bad == weights.end()) return;
  if (!std::isfinite(*bad)) {
    fail("tensor '{}' holds the weight {}, so the model is damaged; download or convert it again",
         printable(tensor.name), *bad);
  }
  fail("tensor '{}' holds the weight {}, which is too large for {}; choose F32", printable(tensor.name), *bad,
       type_info(type).name);
}

class RowConverter {
 public:
  explicit RowConverter(int threads) : pool_(threads) {}

  /// How many rows to ask for at once.
  int64_t batch_rows(const Tensor& tensor) const {
    return slice_rows(tensor) * kSlicesPerThread * pool_.size();
  }

  /// The result lasts until the next call.
  std::span<const std::byte> convert(const Tensor& tensor, int64_t first, int64_t count, TensorType type) {
    const std::span<const std::byte> stored = tensor.read_rows(first, count, scratch_);
    converted_.resize(count * row_bytes(type, tensor.columns()));
    const int64_t step = slice_rows(tensor);
    pool_.parallel_for(static_cast<int>(ceil_div(count, step)), [&](int slice) {
      const int64_t row = slice * step;
      std::vector<float> weights(std::min(step, count - row) * tensor.columns());
      decode_weights(tensor.type, &stored[row * row_bytes(tensor.type, tensor.columns())], weights);
      check_weights(weights, tensor, type);
      if (type != tensor.type)
        encode_weights(type, weights, &converted_[row * row_bytes(type, tensor.columns())]);
    });
    return type == tensor.type ? stored : converted_;
  }

 private:
  static int64_t slice_rows(const Tensor& tensor) { return ceil_div(kSliceWeights, tensor.columns()); }

  ThreadPool pool_;
  std::vector<std::byte> scratch_;
  std::vector<std::byte> converted_;
};

Metadata output_metadata(Metadata metadata, const Recipe& recipe) {
  metadata.set("general.file_type", recipe.file_type);
  metadata.set("general.quantization_version", kQuantizationVersion);
  return metadata;
}

}  // namespace

void quantize_model(const ModelFile& model, const std::filesystem::path& output, const Recipe& recipe,
                    int threads, const Progress& progress) {
  refuse_overwriting(model, output);
  if (model.tensors.empty()) fail("{} has no weights to quantize", model.path.string());
  std::vector<Tensor> targets;
  for (const Tensor& tensor : model.tensors)
    targets.push_back({.name = tensor.name, .type = recipe.type_for(tensor, model), .shape = tensor.shape});
  keep_low_bits_lossless(model, recipe.matrices, targets, threads);
  uint64_t total = 0;
  for (const Tensor& target : targets) total += target.bytes();
  warn_if_requantizing(model, targets);

  GgufWriter writer(output, output_metadata(model.metadata, recipe), targets);
  RowConverter converter(threads);
  uint64_t done = 0;
  for (size_t i = 0; i < targets.size(); ++i) {
    const Tensor& tensor = model.tensors[i];
    const int64_t batch = converter.batch_rows(tensor);
    for (int64_t first = 0; first < tensor.rows(); first += batch) {
      const auto rows =
          converter.convert(tensor, first, std::min(batch, tensor.rows() - first), targets[i].type);
      writer.write(rows);
      done += rows.size();
      if (progress) progress("quantizing", done, total);
    }
  }
  writer.finish();
}

}  // namespace trivet
