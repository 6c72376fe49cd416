#include "self_check/checks/projection.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ops/reference/project.h"
#include "self_check/harness/mirrored_array.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {
namespace {

using reference::Estimate;

/// A case's data on the host. Its outputs lie side by side in one buffer.
struct Operands {
  std::vector<float> x;
  std::vector<float> norm_weight;
  std::vector<StoredMatrix> matrices;
  std::vector<std::vector<float>> biases;
  std::vector<int> output_columns;
  int stride = 0;
  std::vector<float> out;
};

constexpr float kEpsilon = 1e-5F;

Operands make_operands(const ProjectionCase& test, Random& random) {
  const size_t columns = test.columns;
  Operands data{.x = random.rows(test.tokens, columns, test.edit),
                .norm_weight = random.gains(test.norm ? columns : 0),
                .stride = test.first_column};
  for (const auto& [type, rows] : test.matrices) {
    data.matrices.push_back(random.matrix(type, rows, test.columns));
    data.biases.push_back(random.normals(test.bias ? rows : 0));
    if (test.gated && !data.output_columns.empty()) break;
    data.output_columns.push_back(data.stride);
    data.stride += rows + test.gap;
  }
  data.out = random.normals(static_cast<size_t>(test.tokens) * data.stride);
  if (!test.accumulate && test.gap == 0 && test.first_column == 0) std::ranges::fill(data.out, NAN);
  return data;
}

ProjectOp project_op(const ProjectionCase& test, const Operands& data, const Placer& place, float* out) {
  ProjectOp op{.x = place(data.x),
               .tokens = test.tokens,
               .norm = {place(data.norm_weight), kEpsilon},
               .projection_count = static_cast<int>(data.matrices.size()),
               .accumulate = test.accumulate};
  for (int i = 0; i < op.projection_count; ++i) {
    op.projections[i] = {place(data.matrices[i]), place(data.biases[i]), out + data.output_columns[i],
                         data.stride};
  }
  return op;
}

GatedProjectOp gated_op(const ProjectionCase& test, const Operands& data, const Placer& place, float* out) {
  return {.x = place(data.x),
          .tokens = test.tokens,
          .norm = {place(data.norm_weight), kEpsilon},
          .gate = place(data.matrices[0]),
          .up = place(data.matrices[1]),
          .out = out + data.output_columns[0],
          .out_stride = data.stride,
          .activation = test.activation};
}

/// The whole buffer. Columns outside the outputs keep their values exactly.
std::vector<Estimate> expected_buffer(const ProjectionCase& test, Operands& data) {
  std::vector<Estimate> buffer;
  for (const float value : data.out) buffer.push_back({value});
  for (int i = 0; i < std::ssize(data.output_columns); ++i) {
    const std::vector<Estimate> output =
        test.gated ? reference::gated_project(gated_op(test, data, Placer{}, data.out.data()))
                   : reference::project(project_op(test, data, Placer{}, data.out.data()), i);
    const size_t rows = data.matrices[i].rows;
    for (size_t at = 0; at < output.size(); ++at) {
      buffer[at / rows * data.stride + data.output_columns[i] + at % rows] = output[at];
    }
  }
  return buffer;
}

std::string describe(const ProjectionCase& test) {
  std::string text = fmt::format("{} tokens, {} columns, rows:", test.tokens, test.columns);
  for (const auto& [type, rows] : test.matrices) text += fmt::format(" {} {}", rows, type_info(type).name);
  return text + (test.gated ? ", gated" : "") + (test.norm ? ", norm" : "") + (test.bias ? ", bias" : "") +
         (test.accumulate ? ", accumulate" : "");
}

}  // namespace

void ProjectionChecker::check(const ProjectionCase& test) {
  Operands data = make_operands(test, random_);
  OpHarness harness(device_, stream_, matmul_limits(test.tokens, test.columns), &memory_);
  const DeviceArray<float> out = harness.output(data.out);
  if (test.gated) {
    harness.ops().gated_project(gated_op(test, data, Placer{&harness}, out.data()));
  } else {
    harness.ops().project(project_op(test, data, Placer{&harness}, out.data()));
  }
  require_match(harness.download(out), expected_buffer(test, data), data.stride, describe(test));
}

}  // namespace trivet
