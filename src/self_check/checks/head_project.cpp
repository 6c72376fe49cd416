#include "self_check/checks/head_project.h"

#include <fmt/format.h>

#include "ops/reference/project.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {

void check_head_project(Device& device, Stream& stream, const HeadProjectCase& test) {
  Random random;
  const StoredMatrix stored = random.matrix(test.type, test.heads * test.rows, test.columns);
  const std::vector<float> x = random.normals(static_cast<size_t>(test.tokens) * test.heads * test.columns);
  HeadProjectOp op{.x = x.data(), .tokens = test.tokens, .heads = test.heads, .weights = stored.view()};
  const std::vector<reference::Estimate> expected = reference::head_project(op);

  OpHarness harness(device, stream);
  const DeviceArray<float> out = harness.output(std::vector<float>(expected.size(), -77.0F));
  op.x = harness.input(x).data();
  op.weights = harness.input(stored);
  op.out = out.data();
  op.scratch = harness.scratch(op.scratch_bytes());
  harness.ops().head_project(op);
  require_match(harness.download(out), expected, test.rows,
                fmt::format("{} tokens, {} heads of {} by {} in {}; a row is a head", test.tokens, test.heads,
                            test.rows, test.columns, type_info(test.type).name));
}

}  // namespace trivet
