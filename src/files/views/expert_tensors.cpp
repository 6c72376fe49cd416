#include "files/views/expert_tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/printable.h"
#include "files/reading/damage.h"
#include "files/views/tensor_views.h"

namespace trivet {
namespace {

using TensorsByName = std::map<std::string, Tensor>;

Tensor stack_one(const std::string& name, const TensorsByName& found, int64_t experts,
                 const ModelFile& model) {
  std::vector<Tensor> parts;
  for (int64_t expert = 0; expert < experts; ++expert) {
    const auto part = found.find(fmt::format("{}{}{}", name, kExpertMark, expert));
    if (part == found.end())
      fail_damaged(model.path, fmt::format("expert {} of '{}' is missing", expert, name));
    const Tensor& tensor = parts.emplace_back(part->second);
    if (tensor.type != parts.front().type || tensor.shape != parts.front().shape ||
        tensor.shape.size() != 2) {
      fail_damaged(model.path,
                   fmt::format("the experts of '{}' are not matrices of one type and shape", name));
    }
  }
  if (found.size() != parts.size()) {
    fail_damaged(model.path, fmt::format("'{}' has {} experts instead of {}", name, found.size(), experts));
  }
  return renamed(stack(std::move(parts)), name);
}

/// Half 0 is the gate. A bias has its outputs along its rows, and a weight has a row for each.
Tensor half_of(const Tensor& fused, size_t output_axis, GateUpOrder order, int64_t half) {
  std::vector<int64_t> shape = fused.shape;
  const int64_t outputs = shape[output_axis] /= 2;
  const IndexMap source = [=](int64_t index) {
    return order == GateUpOrder::Alternating ? 2 * index + half : index + (index / outputs + half) * outputs;
  };
  return output_axis == 0 ? pick_columns(widen(fused), outputs, source) : pick_rows(fused, shape, source);
}

}  // namespace

void stack_experts(ModelFile& model, int64_t experts) {
  std::map<std::string, TensorsByName> stacks;
  for (Tensor& tensor : std::exchange(model.tensors, {})) {
    const size_t mark = tensor.name.find(kExpertMark);
    if (mark == std::string::npos) {
      model.tensors.push_back(std::move(tensor));
    } else {
      stacks[tensor.name.substr(0, mark)][tensor.name] = tensor;
    }
  }
  for (const auto& [name, found] : stacks) model.tensors.push_back(stack_one(name, found, experts, model));
}

void split_gate_up(ModelFile& model, GateUpOrder order) {
  constexpr std::string_view kFused = ".ffn_gate_up_exps.";
  for (const Tensor& fused : model.take_all(kFused)) {
    const size_t output_axis = fused.name.ends_with(".bias") ? 0 : 1;
    if (fused.shape.size() != output_axis + 2 || fused.shape[output_axis] % 2 != 0) {
      fail_damaged(model.path, fmt::format("tensor '{}' does not hold a gate and an up half for each expert",
                                           printable(fused.name)));
    }
    model.tensors.push_back(
        renamed(half_of(fused, output_axis, order, 0), fused.name_with(kFused, ".ffn_gate_exps.")));
    model.tensors.push_back(
        renamed(half_of(fused, output_axis, order, 1), fused.name_with(kFused, ".ffn_up_exps.")));
  }
}

void split_dense_gate_up(ModelFile& model, std::string_view fused, std::string_view gate,
                         std::string_view up) {
  for (const Tensor& both : model.take_all(fused)) {
    if (both.shape.size() != 2 || both.rows() % 2 != 0)
      fail_damaged(model.path, fmt::format("tensor '{}' does not hold two matrices of one shape", both.name));
    model.tensors.push_back(renamed(half_of(both, 1, GateUpOrder::Halves, 0), both.name_with(fused, gate)));
    model.tensors.push_back(renamed(half_of(both, 1, GateUpOrder::Halves, 1), both.name_with(fused, up)));
  }
}

}  // namespace trivet
