#include "self_check/checks/hadamard.h"

#include <fmt/core.h>

#include "ops/reference/hadamard.h"
#include "self_check/harness/mirrored_array.h"
#include "self_check/harness/random.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {

void check_hadamard(Device& device, Stream& stream, const HadamardCase& test) {
  OpHarness harness(device, stream);
  Random random;
  std::vector<float> drawn(test.signs ? test.columns : 0);
  for (float& sign : drawn) sign = random.below(2) == 0 ? 1 : -1;
  MirroredArray signs(harness, drawn);
  MirroredArray x(harness, random.rows(test.rows, test.columns));
  MirroredArray weight(harness, random.gains(test.norm ? test.columns : 0));
  MirroredArray separate(harness, unwritten(static_cast<size_t>(test.rows) * test.columns));
  MirroredArray& out = test.in_place ? x : separate;
  const auto op = [&](Side side) {
    return HadamardOp{.x = x.on<float>(side),
                      .rows = test.rows,
                      .columns = test.columns,
                      .norm = {weight.on<float>(side), 1e-5F},
                      .block = test.block,
                      .signs = signs.on<float>(side),
                      .inverse = test.inverse,
                      .out = out.on<float>(side)};
  };

  harness.ops().hadamard(op(Side::Device));
  const std::vector<reference::Estimate> expected = reference::hadamard(op(Side::Host));
  require_match(out.download(), expected, test.columns,
                fmt::format("a Hadamard transform of {} rows of {} in blocks of {}", test.rows, test.columns,
                            test.block));
}

}  // namespace trivet
