#include "quant/encode.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

#include "quant/decode.h"

namespace trivet {
namespace {

struct Case {
  TensorType type;
  /// The RMS error of rounding normal weights to the nearest value of a grid that just spans their group.
  double plain_error;
  /// The error for a constant, or one value among zeros. By default that of bfloat16, the coarsest scale.
  double lone_error = 0x1p-8;
};

/// Rounding to a step leaves an RMS error of step / sqrt(12). The largest magnitude among 32 normal
/// weights has an RMS of 2.39, among 16 of 2.13, and the range of 32 has one of 4.19.
constexpr double kPerStep = 0.2887;
constexpr std::array kCases{
    Case{TensorType::F32, 0},
    Case{TensorType::F16, kPerStep * 0x1p-10},
    Case{TensorType::BF16, kPerStep * 0x1p-7},
    Case{TensorType::Q8_0, kPerStep * 2.39 / 127},
    Case{TensorType::Q4_0, kPerStep * 2.39 / 8},
    Case{TensorType::Q5_0, kPerStep * 2.39 / 16},
    Case{TensorType::Q4_1, kPerStep * 4.19 / 15},
    Case{TensorType::Q5_1, kPerStep * 4.19 / 31},
    Case{TensorType::Q4_K, kPerStep * 4.19 / 15},
    Case{TensorType::Q5_K, kPerStep * 4.19 / 31},
    Case{TensorType::Q6_K, kPerStep * 2.13 / 32},
    // These must beat Q4_0's even levels. In place of 0 they have 1, where the extreme is -127.
    Case{TensorType::IQ4_NL, kPerStep * 2.39 / 8, 5.6 / 127},
    Case{TensorType::IQ4_XS, kPerStep * 2.39 / 8, 5.6 / 127},
    // Its levels lie a sixth of the last apart on average, and its scale is a power of two. The widest gap is
    // from 8 to 12.
    Case{TensorType::MXFP4, kPerStep * 2.39 / 5, 0.2},
};

class Encode : public testing::TestWithParam<Case> {
 protected:
  static std::vector<float> round_trip(const std::vector<float>& weights) {
    std::vector<std::byte> blocks(row_bytes(GetParam().type, std::ssize(weights)), std::byte{0xFF});
    encode_weights(GetParam().type, weights, blocks.data());
    std::vector<float> result(weights.size());
    decode_weights(GetParam().type, blocks.data(), result);
    return result;
  }

  static double relative_error(const std::vector<float>& weights) {
    const std::vector<float> result = round_trip(weights);
    double error = 0;
    double energy = 0;
    for (size_t i = 0; i < weights.size(); ++i) {
      error += std::pow(double{result[i]} - weights[i], 2);
      energy += std::pow(double{weights[i]}, 2);
    }
    return std::sqrt(error / energy);
  }

  static std::vector<float> normal_weights(float deviation) {
    std::mt19937 random(1);
    std::normal_distribution<float> normal(0, deviation);
    std::vector<float> weights(65536);
    for (float& weight : weights) weight = normal(random);
    return weights;
  }
};

TEST_P(Encode, BeatsPlainRounding) {
  for (const float deviation : {0.002F, 0.02F, 1.0F, 5000.0F}) {
    EXPECT_LE(relative_error(normal_weights(deviation)), GetParam().plain_error) << deviation;
  }
}

TEST_P(Encode, KeepsZeros) {
  const std::vector<float> zeros(256);
  EXPECT_EQ(round_trip(zeros), zeros);
}

TEST_P(Encode, KeepsConstantsAndLoneOutliers) {
  for (const float value : {0.37F, -0.37F, 60000.0F, -60000.0F}) {
    std::vector<float> outlier(256);
    outlier[77] = value;
    EXPECT_LE(relative_error(outlier), GetParam().lone_error) << value;
    EXPECT_LE(relative_error(std::vector(256, value)), GetParam().lone_error) << value;
  }
}

TEST_P(Encode, DoesNoWorseThanZeroForTinyWeights) {
  for (const float deviation : {1e-5F, 1e-7F, 1e-10F, 1e-20F, 1e-40F}) {
    EXPECT_LE(relative_error(normal_weights(deviation)), 1) << deviation;
  }
}

TEST(Encoding, AFormatThatNeedsAnImportanceMatrixIsRefused) {
  std::vector<std::byte> block(row_bytes(TensorType::IQ2_XS, 256));
  EXPECT_THROW(encode_weights(TensorType::IQ2_XS, std::vector<float>(256), block.data()), Error);
}

INSTANTIATE_TEST_SUITE_P(Formats, Encode, testing::ValuesIn(kCases),
                         [](const auto& test) { return std::string(type_info(test.param.type).name); });

}  // namespace
}  // namespace trivet
