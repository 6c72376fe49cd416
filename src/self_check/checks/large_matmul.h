#pragma once

#include <vector>

#include "device/device.h"
#include "ops/reference/estimate.h"
#include "self_check/harness/random.h"

namespace trivet {

/// Checks matmuls of any size. Rows and tokens repeat, so that the host computes only one block of the
/// result. The periods divide no kernel's tile, so a value in the wrong place shows.
class LargeMatmul {
 public:
  static constexpr int kRows = 96;

  LargeMatmul(TensorType type, int columns, int distinct_tokens);

  /// Throws a WrongResult unless every block is as the reference says.
  void check(Device& device, Stream& stream, int row_repeats, int token_repeats) const;

 private:
  std::vector<float> run(Device& device, Stream& stream, int row_repeats, int token_repeats) const;

  Random random_;
  int tokens_;
  StoredMatrix weights_;
  std::vector<float> x_;
  std::vector<reference::Estimate> expected_;
};

}  // namespace trivet
