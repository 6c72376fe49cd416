#include "models/blocks/expert_banks.h"

#include <algorithm>
#include <array>

#include "base/fail.h"

namespace trivet {
namespace {

/// One of the matrices of a device's routed experts, before its memory is reserved.
struct Stack {
  TensorPart part;
  ExpertMatrices ExpertBank::*role;
  int rows = 0;  ///< of each expert
  const float* bias = nullptr;

  int row_step() const { return round_up(rows, Layout::kRowGroup); }
};

/// Takes `rows` of each expert's `all_rows`, and pads each expert to a whole group of rows by repeating one.
Cut cut_of_each(Range experts, Range rows, int all_rows) {
  const int filling = round_up(rows.count, Layout::kRowGroup) - rows.count;
  if (rows.count == all_rows && filling == 0) return {.rows = {experts.times(all_rows)}};
  Cut cut;
  for (int expert = experts.first; expert < experts.first + experts.count; ++expert) {
    cut.rows.push_back({expert * all_rows + rows.first, rows.count});
    cut.rows.insert(cut.rows.end(), filling, {expert * all_rows, 1});
  }
  return cut;
}

std::vector<Stack> find_stacks(const WeightReader& weights, const MixtureOfExperts::Spec& spec, Range own) {
  const auto stack = [&](ExpertMatrices ExpertBank::*role, const std::string& name, int columns, Range rows,
                         int all_rows) {
    const Tensor& tensor = weights.tensor(name + ".weight", {columns, all_rows, spec.experts});
    Stack found{{&tensor, cut_of_each(own, rows, all_rows)}, role, rows.count};
    if (spec.has_biases) {
      found.bias = weights.memory().expert_biases(
          {&weights.tensor(name + ".bias", {all_rows, spec.experts}), {{own}, {rows}}}, weights.layer());
    }
    return found;
  };
  const int width = spec.routed_width(weights);
  const int inner_width = spec.inner_width;
  const Range first_rows{0, inner_width};
  std::vector<Stack> stacks;
  if (!spec.is_gated) {
    stacks = {stack(&ExpertBank::gate, "ffn_up_exps", width, first_rows, inner_width)};
  } else if (weights.find("ffn_gate_up_exps.weight") != nullptr) {
    stacks = {stack(&ExpertBank::gate, "ffn_gate_up_exps", width, first_rows, 2 * inner_width),
              stack(&ExpertBank::up, "ffn_gate_up_exps", width, {inner_width, inner_width}, 2 * inner_width)};
  } else {
    stacks = {stack(&ExpertBank::gate, "ffn_gate_exps", width, first_rows, inner_width),
              stack(&ExpertBank::up, "ffn_up_exps", width, first_rows, inner_width)};
  }
  stacks.push_back(stack(&ExpertBank::down, "ffn_down_exps", inner_width, {0, width}, width));
  return stacks;
}

[[noreturn]] void refuse_large_expert(std::string_view name) {
  fail(
      "one expert of tensor {} is larger than the device's largest allocation; use a smaller format, or "
      "--device CPU",
      name);
}

}  // namespace

std::vector<ExpertBank> read_routed_experts(const WeightReader& weights, const MixtureOfExperts::Spec& spec) {
  const Range own = weights.shard().of(spec.experts);
  if (own.count == 0) return {ExpertBank{}};
  const std::vector<Stack> stacks = find_stacks(weights, spec, own);
  int most = own.count;
  for (const Stack& stack : stacks) {
    most = std::min(most, weights.memory().max_slice_rows(stack.part) / stack.row_step());
    if (most == 0) refuse_large_expert(stack.part.tensor->name);
  }

  std::vector<ExpertBank> banks;
  for (int first = 0; first < own.count; first += most)
    banks.push_back({.first = own.first + first, .count = std::min(most, own.count - first)});
  const MatrixUse use{MatrixUse::Kind::RoutedExperts, weights.layer(),
                      static_cast<double>(spec.chosen) / spec.experts};
  for (const Stack& stack : stacks) {
    const SlicedMatrix slices = weights.memory().matrix(stack.part, most * stack.row_step(), use);
    for (size_t i = 0; i < banks.size(); ++i) {
      ExpertMatrices& matrices = banks[i].*stack.role;
      matrices = {slices.at(i), stack.bias != nullptr ? stack.bias + i * most * stack.rows : nullptr};
      matrices.first.rows = stack.rows;
    }
  }
  return banks;
}

ExpertBank read_shared_expert(const WeightReader& weights, const MixtureOfExperts::Spec& spec) {
  const int inner_width = spec.shared_width;
  if (inner_width == 0) return {};
  const Range own = weights.shard().of(inner_width, weights.column_granule("ffn_down_shexp"));
  if (own.count == 0) return {};
  const auto whole = [&](std::string_view name, int inputs, int outputs, const Cut& cut) {
    const SlicedMatrix slices = weights.matrix(name, inputs, outputs, cut, {MatrixUse::Kind::SharedExpert});
    if (slices.size() > 1) refuse_large_expert(name);
    return ExpertMatrices{slices.front()};
  };
  const int width = weights.hyperparameters().width;
  return {
      .count = 1,
      .gate = whole(spec.is_gated ? "ffn_gate_shexp" : "ffn_up_shexp", width, inner_width, {.rows = {own}}),
      .up = spec.is_gated ? whole("ffn_up_shexp", width, inner_width, {.rows = {own}}) : ExpertMatrices{},
      .down = whole("ffn_down_shexp", inner_width, width, {.columns = {own}})};
}

}  // namespace trivet
