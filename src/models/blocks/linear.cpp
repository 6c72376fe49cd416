#include "models/blocks/linear.h"

namespace trivet {
namespace {

int total_rows(const SlicedMatrix& matrix) {
  int rows = 0;
  for (const Matrix& slice : matrix) rows += slice.rows;
  return rows;
}

Input rotate(Ops& ops, const Input& input, const Rotation& rotation, int columns) {
  if (!rotation) return input;
  ops.hadamard({.x = input.x,
                .rows = input.tokens,
                .columns = columns,
                .norm = input.norm,
                .block = rotation.block,
                .signs = rotation.signs,
                .out = rotation.rotated});
  return {rotation.rotated, input.tokens};
}

/// Takes the outputs whose matrices are rotated, or the others. Every slice is a projection of its own, and
/// they share as few ops as will hold them.
void project_slices(Ops& ops, const Input& input, std::initializer_list<LinearOutput> outputs,
                    bool accumulate, bool takes_rotated) {
  ProjectOp op{.x = input.x,
               .tokens = input.tokens,
               .norm = input.norm,
               .projection_count = 0,
               .accumulate = accumulate};
  for (const auto& [linear, out] : outputs) {
    if (static_cast<bool>(linear->rotation) != takes_rotated) continue;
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
  if (op.projection_count > 0) ops.project(op);
}

/// Rotated matrices of one width have one rotation.
void project_all(Ops& ops, const Input& input, std::initializer_list<LinearOutput> outputs, bool accumulate) {
  project_slices(ops, input, outputs, accumulate, /*takes_rotated=*/false);
  for (const auto& [linear, out] : outputs) {
    if (!linear->rotation) continue;
    const Input rotated = rotate(ops, input, linear->rotation, linear->weights.front().columns);
    return project_slices(ops, rotated, outputs, accumulate, /*takes_rotated=*/true);
  }
}

}  // namespace

void embed(Ops& ops, const SlicedMatrix& table, const int32_t* ids, int tokens, float* out) {
  int row = 0;
  for (const Matrix& slice : table) {
    ops.embed({.table = slice, .first_id = row, .ids = ids, .tokens = tokens, .out = out});
    row += slice.rows;
  }
}

void embed(Ops& ops, const Linear& table, const int32_t* ids, int tokens, float* out) {
  embed(ops, table.weights, ids, tokens, out);
  if (!table.rotation) return;
  ops.hadamard({.x = out,
                .rows = tokens,
                .columns = table.weights.front().columns,
                .block = table.rotation.block,
                .signs = table.rotation.signs,
                .inverse = true,
                .out = out});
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
  project_all(ops, input, outputs, /*accumulate=*/false);
}

void project(Ops& ops, const Input& input, const Linear& linear, Destination out) {
  project_all(ops, input, {{&linear, out.rows}}, out.accumulate);
}

void gated_project(Ops& ops, const Input& input, const GatedLinear& linear, const Activation& activation,
                   float* out) {
  const Input rotated = rotate(ops, input, linear.rotation, linear.gate.front().columns);
  const int stride = total_rows(linear.gate);
  int row = 0;
  for (size_t i = 0; i < linear.gate.size(); ++i) {
    ops.gated_project({.x = rotated.x,
                       .tokens = rotated.tokens,
                       .norm = rotated.norm,
                       .gate = linear.gate[i],
                       .up = linear.up[i],
                       .out = out + row,
                       .out_stride = stride,
                       .activation = activation});
    row += linear.gate[i].rows;
  }
}

}  // namespace trivet
