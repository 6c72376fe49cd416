#include "models/weight_reader.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"

namespace trivet {
namespace {

const Tensor& with_shape(const Tensor& tensor, int columns, int rows) {
  const bool is_flat = tensor.shape.size() < 2 || tensor.shape[1] == tensor.rows();
  if (tensor.columns() == columns && tensor.rows() == rows && is_flat) return tensor;
  std::string found;
  for (const int64_t extent : tensor.shape) found += fmt::format("{}{}", found.empty() ? "" : ", ", extent);
  fail(
      "tensor {} has the shape [{}], but the model's settings call for [{}{}]; the file is damaged or was "
      "converted wrongly",
      tensor.name, found, columns, rows == 1 ? "" : fmt::format(", {}", rows));
}

}  // namespace

WeightReader::WeightReader(const ModelFile& file, const Hyperparameters& hyperparameters, ModelMemory& memory,
                           std::string prefix)
    : file_(file), hyperparameters_(hyperparameters), memory_(memory), prefix_(std::move(prefix)) {}

const Tensor& WeightReader::weight(std::string_view name, int columns, int rows) const {
  return with_shape(file_.tensor(fmt::format("{}{}.weight", prefix_, name)), columns, rows);
}

RmsNorm WeightReader::norm(std::string_view name, int width) const {
  return {memory_.vector(weight(name, width, 1)), hyperparameters_.norm_epsilon};
}

SlicedMatrix WeightReader::matrix(std::string_view name, int inputs, int outputs) const {
  const Tensor& tensor = weight(name, inputs, outputs);
  return memory_.matrix(tensor, memory_.max_slice_rows(tensor));
}

Linear WeightReader::linear(std::string_view name, int inputs, int outputs) const {
  const Tensor* bias = file_.find(fmt::format("{}{}.bias", prefix_, name));
  return {matrix(name, inputs, outputs),
          bias != nullptr ? memory_.vector(with_shape(*bias, outputs, 1)) : nullptr};
}

GatedLinear WeightReader::gated_linear(std::string_view gate, std::string_view up, int inputs,
                                       int outputs) const {
  const Tensor& gate_tensor = weight(gate, inputs, outputs);
  const Tensor& up_tensor = weight(up, inputs, outputs);
  const int slice_rows = std::min(memory_.max_slice_rows(gate_tensor), memory_.max_slice_rows(up_tensor));
  return {memory_.matrix(gate_tensor, slice_rows), memory_.matrix(up_tensor, slice_rows)};
}

}  // namespace trivet
