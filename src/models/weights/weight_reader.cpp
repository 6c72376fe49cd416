#include "models/weights/weight_reader.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/comma_list.h"
#include "base/fail.h"

namespace trivet {
namespace {

std::vector<int64_t> without_trailing_ones(std::vector<int64_t> shape) {
  while (shape.size() > 1 && shape.back() == 1) shape.pop_back();
  return shape;
}

std::string shape_text(const std::vector<int64_t>& shape) {
  std::string text;
  for (const int64_t extent : shape) add_to_list(text, std::to_string(extent));
  return text;
}

/// The part's rows in a fused tensor, where it starts at row `first`.
std::vector<Range> fused_rows(const FusablePart& part, int first) {
  std::vector<Range> rows = part.rows;
  if (rows.empty()) rows.push_back({0, part.outputs});
  for (Range& range : rows) range.first += first;
  return rows;
}

}  // namespace

WeightReader::WeightReader(const ModelFile& file, const Hyperparameters& hyperparameters, ModelMemory& memory,
                           int layer, Shard shard)
    : file_(file),
      hyperparameters_(hyperparameters),
      memory_(memory),
      layer_(layer),
      shard_(std::move(shard)),
      prefix_(layer == kNoLayer ? "" : fmt::format("blk.{}.", layer)) {}

const Tensor* WeightReader::find(std::string_view name) const {
  return file_.find(prefix_ + std::string(name));
}

const Tensor& WeightReader::tensor(std::string_view name, const std::vector<int64_t>& shape) const {
  const Tensor& found = maybe_rotated(name, shape);
  if (found.rotation == nullptr) return found;
  fail("tensor {} is rotated (prism.hadamard), which Trivet does not support for its use; use another file",
       found.name);
}

const Tensor& WeightReader::maybe_rotated(std::string_view name, const std::vector<int64_t>& shape) const {
  const Tensor& found = file_.tensor(prefix_ + std::string(name));
  if (without_trailing_ones(found.shape) == without_trailing_ones(shape)) return found;
  fail(
      "tensor {} has the shape [{}], but the model's settings call for [{}]; the file is damaged or was "
      "converted wrongly",
      found.name, shape_text(found.shape), shape_text(without_trailing_ones(shape)));
}

const Tensor& WeightReader::weight(std::string_view name, int columns, int rows) const {
  return tensor(fmt::format("{}.weight", name), {columns, rows});
}

TensorPart WeightReader::linear_part(std::string_view name, int inputs, int outputs, const Cut& cut) const {
  return {&maybe_rotated(fmt::format("{}.weight", name), {inputs, outputs}), cut};
}

Rotation WeightReader::rotation_of(const TensorPart& part) const {
  const InputRotation* rotation = part.tensor->rotation.get();
  if (rotation == nullptr) return {};
  const std::vector<Range>& columns = part.cut.columns;
  if (columns.size() > 1)
    fail("a row split cannot cut the rotated tensor {}; use -sm layer", part.tensor->name);
  const float* signs = rotation->signs.empty() ? nullptr : memory_.constants(rotation->signs);
  if (signs != nullptr && !columns.empty()) signs += columns.front().first;
  return {rotation->block, signs, memory_.activations("rotated input", part.columns())};
}

int WeightReader::column_granule(std::string_view name) const {
  const Tensor& found = file_.tensor(fmt::format("{}{}.weight", prefix_, name));
  return std::lcm(type_info(found.type).block_weights, found.rotation != nullptr ? found.rotation->block : 1);
}

RmsNorm WeightReader::norm(std::string_view name, int width) const {
  return {memory_.floats({&weight(name, width, 1)}), hyperparameters_.norm_epsilon};
}

const float* WeightReader::floats_if_there(std::string_view name, int count) const {
  return find(name) != nullptr ? memory_.floats({&tensor(name, {count})}) : nullptr;
}

SlicedMatrix WeightReader::matrix(std::string_view name, int inputs, int outputs, const Cut& cut,
                                  const MatrixUse& use) const {
  const TensorPart part{&weight(name, inputs, outputs), cut};
  return memory_.matrix(part, memory_.max_slice_rows(part), use);
}

const float* WeightReader::bias(std::string_view name, int outputs, const std::vector<Range>& rows) const {
  const std::string full_name = fmt::format("{}.bias", name);
  if (find(full_name) == nullptr) return nullptr;
  return memory_.floats({&tensor(full_name, {outputs}), {.columns = rows}});
}

Linear WeightReader::linear_without_bias(std::string_view name, int inputs, int outputs, const Cut& cut,
                                         const MatrixUse& use) const {
  const TensorPart part = linear_part(name, inputs, outputs, cut);
  return {.weights = memory_.matrix(part, memory_.max_slice_rows(part), use), .rotation = rotation_of(part)};
}

Linear WeightReader::linear(std::string_view name, int inputs, int outputs, const Cut& cut) const {
  const bool takes_bias = cut.columns.empty() || cut.columns.front().first == 0;
  Linear result = linear_without_bias(name, inputs, outputs, cut);
  if (takes_bias) result.bias = bias(name, outputs, cut.rows);
  return result;
}

std::vector<Linear> WeightReader::fusable_linears(std::string_view fused, int inputs,
                                                  std::initializer_list<FusablePart> parts) const {
  const bool has_fused_weight = find(fmt::format("{}.weight", fused)) != nullptr;
  const bool has_fused_bias = find(fmt::format("{}.bias", fused)) != nullptr;
  int outputs = 0;
  for (const FusablePart& part : parts) outputs += part.outputs;

  std::vector<Linear> linears;
  int first = 0;
  for (const FusablePart& part : parts) {
    const std::vector<Range> rows = fused_rows(part, first);
    linears.push_back(has_fused_weight
                          ? linear_without_bias(fused, inputs, outputs, {.rows = rows})
                          : linear_without_bias(part.name, inputs, part.outputs, {.rows = part.rows}));
    linears.back().bias =
        has_fused_bias ? bias(fused, outputs, rows) : bias(part.name, part.outputs, part.rows);
    first += part.outputs;
  }
  return linears;
}

GatedLinear WeightReader::gated_linear(std::string_view gate, std::string_view up, int inputs, int outputs,
                                       const Cut& cut) const {
  const TensorPart gate_part = linear_part(gate, inputs, outputs, cut);
  const TensorPart up_part = linear_part(up, inputs, outputs, cut);
  if (gate_part.tensor->rotation != up_part.tensor->rotation) {
    fail("only one of {} and {} is rotated (prism.hadamard), which Trivet does not support; use another file",
         gate_part.tensor->name, up_part.tensor->name);
  }
  const int slice_rows = std::min(memory_.max_slice_rows(gate_part), memory_.max_slice_rows(up_part));
  return {memory_.matrix(gate_part, slice_rows, {}), memory_.matrix(up_part, slice_rows, {}),
          rotation_of(gate_part)};
}

}  // namespace trivet
