#include "format/model_file.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <iterator>
#include <numeric>

#include "base/fail.h"
#include "format/decode.h"
#include "format/gguf_split.h"
#include "format/hf_folder.h"

namespace trivet {
namespace {

int64_t stored_row(int64_t row, int64_t interleave_rows) {
  if (interleave_rows == 0) return row;
  const int64_t within = row % interleave_rows;
  return row - within + within / 2 + within % 2 * (interleave_rows / 2);
}

/// Safetensors does not promise any alignment.
bool is_aligned(const Tensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data.data()) % (tensor.type == TensorType::F32 ? 4 : 2) == 0;
}

}  // namespace

int64_t Tensor::rows() const {
  return std::accumulate(shape.begin() + 1, shape.end(), int64_t{1}, std::multiplies());
}

size_t Tensor::bytes() const { return row_bytes(type, columns()) * static_cast<size_t>(rows()); }

std::span<const std::byte> Tensor::read_rows(int64_t first, int64_t count,
                                             std::vector<std::byte>& scratch) const {
  if (first < 0 || count < 0 || count > rows() - first) {
    fail("internal error: {} rows from row {} of '{}', which has {}", count, first, name, rows());
  }
  const size_t stride = row_bytes(type, columns());
  if (interleave_rows == 0 && is_aligned(*this)) return data.subspan(first * stride, count * stride);
  scratch.resize(count * stride);
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(&scratch[i * stride], &data[stored_row(first + i, interleave_rows) * stride], stride);
  }
  return scratch;
}

std::vector<float> Tensor::to_floats() const {
  std::vector<std::byte> scratch;
  std::vector<float> weights(rows() * columns());
  decode_weights(type, read_rows(0, rows(), scratch).data(), weights);
  return weights;
}

void ModelFile::append(ModelFile part) {
  std::ranges::move(part.tensors, std::back_inserter(tensors));
  std::ranges::move(part.storage, std::back_inserter(storage));
  std::ranges::move(part.sources, std::back_inserter(sources));
}

const Tensor* ModelFile::find(std::string_view name) const {
  const auto found = std::ranges::find(tensors, name, &Tensor::name);
  return found != tensors.end() ? &*found : nullptr;
}

const Tensor& ModelFile::tensor(std::string_view name) const {
  if (const Tensor* found = find(name)) return *found;
  fail("{} has no tensor '{}'; download or convert it again", path.string(), name);
}

ModelFile open_model(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (status.type() == std::filesystem::file_type::not_found) {
    fail("{} does not exist; name a GGUF file or a Hugging Face folder, or download a model with -hf",
         path.string());
  }
  return std::filesystem::is_directory(status) ? read_hf_folder(path) : read_gguf_parts(path);
}

}  // namespace trivet
