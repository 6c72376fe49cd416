#include "models/families/deepseek4/grouped_linear.h"

namespace trivet::deepseek4 {

GroupedLinear::GroupedLinear(const WeightReader& weights, std::string_view name, int groups, int inputs,
                             int outputs)
    : inputs_(inputs), outputs_(outputs) {
  for (int group = 0; group < groups; ++group)
    groups_.push_back(weights.matrix(name, inputs, groups * outputs, {.rows = {{group * outputs, outputs}}}));
  if (groups > GroupedProjectOp::kMaxGroups || groups_.front().size() > 1) return;
  at_once_ = {.groups = groups, .shape = groups_.front().front()};
  for (int group = 0; group < groups; ++group) at_once_.weights[group] = groups_[group].front().data;
}

void GroupedLinear::forward(Ops& ops, const float* x, int tokens, float* out) const {
  GroupedProjectOp at_once = at_once_;
  at_once.x = x;
  at_once.tokens = tokens;
  at_once.out = out;
  if (at_once.groups > 0 && ops.compressed().try_project(at_once)) return;

  const int stride = static_cast<int>(groups_.size()) * outputs_;
  for (const SlicedMatrix& group : groups_) {
    for (const Matrix& slice : group) {
      ops.project({.x = x,
                   .tokens = tokens,
                   .projections = {{{.weights = slice, .out = out, .out_stride = stride}}}});
      out += slice.rows;
    }
    x += static_cast<ptrdiff_t>(tokens) * inputs_;
  }
}

}  // namespace trivet::deepseek4
