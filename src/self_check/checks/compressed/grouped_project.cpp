#include "ops/reference/project.h"
#include "self_check/checks/compressed/checks.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {

bool check_grouped_project(Device& device, Stream& stream, const GroupedProjectCase& shape) {
  const auto [type, groups, rows, columns, tokens] = shape;
  OpHarness harness(device, stream, matmul_limits(tokens, columns));
  Random random;
  const std::vector<float> x = random.normals(groups * tokens * columns);
  const std::vector<float> untouched(tokens * groups * rows, 1e9F);
  const auto out = harness.output(untouched);
  GroupedProjectOp op{.x = harness.input(x).data(), .tokens = tokens, .groups = groups, .out = out.data()};
  std::vector<reference::Estimate> expected(untouched.size());
  for (int group = 0; group < groups; ++group) {
    const StoredMatrix stored = random.matrix(type, rows, columns);
    op.shape = harness.input(stored);
    op.weights[group] = op.shape.data;
    ProjectOp alone{.x = &x[group * tokens * columns], .tokens = tokens};
    alone.projections[0].weights = stored.view();
    const std::vector<reference::Estimate> own = reference::project(alone, 0);
    for (int token = 0; token < tokens; ++token)
      std::copy_n(&own[token * rows], rows, &expected[(token * groups + group) * rows]);
  }

  if (harness.ops().compressed().try_project(op)) {
    require_match(harness.download(out), expected, rows, "grouped matmul");
    return true;
  }
  if (harness.download(out) != untouched) throw WrongResult("a grouped matmul was declined, but wrote");
  return false;
}

}  // namespace trivet
