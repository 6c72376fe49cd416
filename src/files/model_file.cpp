#include "files/model_file.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <iterator>
#include <numeric>

#include "base/fail.h"
#include "quant/decode.h"

namespace trivet {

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
  if (!make_rows) return data.subspan(first * stride, count * stride);
  scratch.resize(count * stride);
  if (count > 0) make_rows(first, count, scratch.data());
  return scratch;
}

std::vector<float> Tensor::to_floats() const {
  std::vector<std::byte> scratch;
  std::vector<float> weights(rows() * columns());
  decode_weights(type, read_rows(0, rows(), scratch).data(), weights);
  return weights;
}

std::optional<int64_t> Tensor::layer() const {
  constexpr std::string_view kPrefix = "blk.";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  int64_t number = 0;
  const auto result = std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), number);
  return result.ec == std::errc() && *result.ptr == '.' ? std::optional(number) : std::nullopt;
}

std::string Tensor::name_with(std::string_view part, std::string_view replacement) const {
  return std::string(name).replace(name.rfind(part), part.size(), replacement);
}

void ModelFile::append(ModelFile part) {
  std::ranges::move(part.tensors, std::back_inserter(tensors));
  std::ranges::move(part.storage, std::back_inserter(storage));
  std::ranges::move(part.weight_files, std::back_inserter(weight_files));
}

void ModelFile::index_tensors() {
  positions.clear();
  for (size_t i = 0; i < tensors.size(); ++i) positions.emplace(tensors[i].name, i);
}

std::vector<Tensor> ModelFile::take_all(std::string_view part) {
  const auto matches = [&](const Tensor& tensor) { return tensor.name_has(part); };
  std::vector<Tensor> taken;
  std::ranges::copy_if(tensors, std::back_inserter(taken), matches);
  std::erase_if(tensors, matches);
  return taken;
}

std::string ModelFile::key(std::string_view name) const {
  return fmt::format("{}.{}", metadata.get<std::string>("general.architecture"), name);
}

const Tensor* ModelFile::find(std::string_view name) const {
  if (positions.size() == tensors.size()) {
    const auto position = positions.find(name);
    return position != positions.end() ? &tensors[position->second] : nullptr;
  }
  const auto found = std::ranges::find(tensors, name, &Tensor::name);
  return found != tensors.end() ? &*found : nullptr;
}

const Tensor& ModelFile::tensor(std::string_view name) const {
  if (const Tensor* found = find(name)) return *found;
  fail("{} has no tensor '{}'; download or convert it again", path.string(), name);
}

}  // namespace trivet
