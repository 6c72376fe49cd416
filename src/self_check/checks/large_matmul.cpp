#include "self_check/checks/large_matmul.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ops/reference/project.h"
#include "self_check/harness/op_harness.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {

LargeMatmul::LargeMatmul(TensorType type, int columns, int distinct_tokens)
    : tokens_(distinct_tokens),
      weights_(random_.matrix(type, kRows, columns)),
      x_(random_.normals(static_cast<size_t>(tokens_) * columns)),
      expected_(
          reference::project({.x = x_.data(), .tokens = tokens_, .projections = {{{weights_.view()}}}}, 0)) {}

std::vector<float> LargeMatmul::run(Device& device, Stream& stream, int row_repeats,
                                    int token_repeats) const {
  const int tokens = tokens_ * token_repeats;
  std::vector<float> x;
  for (int i = 0; i < token_repeats; ++i) x.insert(x.end(), x_.begin(), x_.end());

  OpHarness harness(device, stream, matmul_limits(tokens, weights_.columns));
  const Matrix weights = harness.repeat(weights_, row_repeats);
  const auto out = harness.output(std::vector<float>(static_cast<size_t>(tokens) * weights.rows, NAN));
  harness.ops().project({.x = harness.input(x).data(),
                         .tokens = tokens,
                         .projections = {{{weights, nullptr, out.data(), weights.rows}}}});
  return harness.download(out);
}

void LargeMatmul::check(Device& device, Stream& stream, int row_repeats, int token_repeats) const {
  const std::vector<float> out = run(device, stream, row_repeats, token_repeats);
  const size_t rows = static_cast<size_t>(kRows) * row_repeats;
  const size_t tokens = out.size() / rows;
  std::vector<float> block(expected_.size());
  std::vector<float> accepted;
  for (size_t token = 0; token < tokens; token += tokens_) {
    for (size_t row = 0; row < rows; row += kRows) {
      for (size_t i = 0; i < block.size() / kRows; ++i) {
        std::copy_n(&out[(token + i) * rows + row], kRows, &block[i * kRows]);
      }
      // Most blocks repeat an earlier one exactly, and that is far cheaper to see.
      if (block == accepted) continue;
      require_match(block, expected_, kRows,
                    fmt::format("{} tokens, {} columns, {} rows of {}; the block at token {} and output {}",
                                tokens, weights_.columns, rows, type_info(weights_.type).name, token, row));
      accepted = block;
    }
  }
}

}  // namespace trivet
