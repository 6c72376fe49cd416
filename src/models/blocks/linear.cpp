#include "models/blocks/linear.h"

namespace trivet {
namespace {

int total_rows(const SlicedMatrix& matrix) {
  int rows = 0;
  for (const Matrix& slice : matrix) rows += slice.rows;
  return rows;
}

/// Every slice is a projection of its own, and they share as few ops as will hold them.
void project_slices(Ops& ops, const Input& input, std::initializer_list<LinearOutput> outputs,
                    bool accumulate) {
  ProjectOp op{.x = input.x,
               .tokens = input.tokens,
               .norm = input.norm,
               .projection_count = 0,
               .accumulate = accumulate};
  for (const auto& [linear, out] : outputs) {
    const int stride = total_rows(linear->weights);
    int row = 0;
    for (const Matrix& slice : linear->weights) {
      if (op.projection_count == ProjectOp::kMaxProjections) {
        ops.project(op);
        op.projection_count = 0;
      }
      op.projections[op.projection_count++] = {slice, linear->bias != nullptr ? linear->bias + row : nullptr,
                                               out + row, stride};
      row += slice.rows;
    }
  }
  ops.project(op);
}

}  // namespace

void embed(Ops& ops, const SlicedMatrix& table, const int32_t* ids, int tokens, float* out) {
  int row = 0;
  for (const Matrix& slice : table) {
    ops.embed({.table = slice, .first_id = row, .ids = ids, .tokens = tokens, .out = out});
    row += slice.rows;
  }
}

void normalize(Ops& ops, const Input& input, int width, Destination out, const float* out_scale) {
  ops.norm({.x = input.x,
            .rows = input.tokens,
            .columns = width,
            .weight = input.norm.weight,
            .epsilon = input.norm.epsilon,
            .out = out.rows,
            .accumulate = out.accumulate,
            .out_scale = out_scale});
}

void project(Ops& ops, const Input& input, std::initializer_list<LinearOutput> outputs) {
  project_slices(ops, input, outputs, /*accumulate=*/false);
}

void project(Ops& ops, const Input& input, const Linear& linear, Destination out) {
  project_slices(ops, input, {{&linear, out.rows}}, out.accumulate);
}

void gated_project(Ops& ops, const Input& input, const GatedLinear& linear, const Activation& activation,
                   float* out) {
  const int stride = total_rows(linear.gate);
  int row = 0;
  for (size_t i = 0; i < linear.gate.size(); ++i) {
    ops.gated_project({.x = input.x,
                       .tokens = input.tokens,
                       .norm = input.norm,
                       .gate = linear.gate[i],
                       .up = linear.up[i],
                       .out = out + row,
                       .out_stride = stride,
                       .activation = activation});
    row += linear.gate[i].rows;
  }
}

}  // namespace trivet
