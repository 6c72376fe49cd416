// The tolerances accept the coarsest rounding that ops.h allows, and little more.

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/half.h"
#include "ops/reference/project.h"
#include "ops/reference/rounding.h"
#include "quant/decode.h"
#include "self_check/harness/random.h"
#include "support/compare.h"

namespace trivet::test {
namespace {

constexpr int kRows = 200;
constexpr int kColumns = 512;
constexpr int kTokens = 16;

/// Rounds each block to whole multiples of its largest magnitude over `levels`.
std::vector<float> rounded(std::vector<float> values, size_t block, float levels) {
  for (size_t first = 0; first < values.size(); first += block) {
    const std::span<float> part = std::span(values).subspan(first, block);
    const float step = std::abs(std::ranges::max(part, {}, [](float x) { return std::abs(x); })) / levels;
    for (float& x : part) x = std::round(x / step) * step;
  }
  return values;
}

struct Product {
  explicit Product(TensorType type) : matrix(random.matrix(type, kRows, kColumns)) {
    decode_weights(type, matrix.bytes.data(), weights);
  }

  std::vector<float> of(const std::vector<float>& inputs) const {
    std::vector<float> out(size_t{kTokens} * kRows);
    for (size_t i = 0; i < out.size(); ++i) {
      for (size_t column = 0; column < kColumns; ++column) {
        out[i] += weights[i % kRows * kColumns + column] * inputs[i / kRows * kColumns + column];
      }
    }
    return out;
  }

  testing::AssertionResult accepts(const std::vector<float>& out) const {
    return matches(
        out, reference::project({.x = x.data(), .tokens = kTokens, .projections = {{{matrix.view()}}}}, 0),
        kRows);
  }

  Random random;
  StoredMatrix matrix;
  std::vector<float> weights = std::vector<float>(size_t{kRows} * kColumns);
  std::vector<float> x = random.normals(size_t{kTokens} * kColumns);
};

TEST(Tolerance, QuantizedWeightsAllowEightBitsButNotSeven) {
  const Product product(TensorType::Q4_K);
  EXPECT_TRUE(product.accepts(product.of(rounded(product.x, 256, 127))));
  EXPECT_FALSE(product.accepts(product.of(rounded(product.x, 256, 63))));
}

TEST(Tolerance, FloatWeightsAllowElevenBitsButNotNine) {
  Product product(TensorType::F32);
  product.weights = rounded(product.weights, kColumns, 1024);
  EXPECT_TRUE(product.accepts(product.of(rounded(product.x, kColumns, 1024))));
  EXPECT_FALSE(product.accepts(product.of(rounded(product.x, kColumns, 256))));
}

TEST(Tolerance, AStoredValueMayBeRoundedButNotTruncated) {
  std::vector<reference::Estimate> expected;
  std::vector<float> nearest;
  std::vector<float> truncated;
  for (const float value : Random().normals(1000)) {
    expected.push_back(reference::stored_as(TensorType::BF16, {value}));
    nearest.push_back(bfloat_to_float(float_to_bfloat(value)));
    truncated.push_back(bfloat_to_float(std::bit_cast<uint32_t>(value) >> 16));
  }
  EXPECT_TRUE(matches(nearest, expected, 1));
  EXPECT_FALSE(matches(truncated, expected, 1));
}

TEST(Tolerance, OneWrongValueAmongThousandsIsFound) {
  const Product product(TensorType::Q8_0);
  for (const float error : {0.1F, NAN}) {
    std::vector<float> out = product.of(product.x);
    out[3 * kRows + 77] += error;
    const testing::AssertionResult result = product.accepts(out);
    EXPECT_FALSE(result);
    EXPECT_NE(std::string(result.message()).find("row 3 and column 77"), std::string::npos);
  }
}

TEST(Tolerance, AFiniteValueDoesNotPassForANan) {
  Product product(TensorType::Q8_0);
  const std::vector<float> out = product.of(product.x);
  product.x[5] = NAN;
  EXPECT_FALSE(product.accepts(out));
  EXPECT_TRUE(product.accepts(product.of(product.x)));
}

}  // namespace
}  // namespace trivet::test
