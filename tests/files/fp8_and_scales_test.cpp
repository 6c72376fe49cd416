// FP8 weights, and the scales that lie beside a matrix.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <span>
#include <vector>

#include "files/gguf/fp8.h"
#include "models/import/sibling_scales.h"

namespace trivet {
namespace {

TEST(Fp8, HasTheValuesOfE4M3) {
  const std::vector<uint8_t> bits{0x00, 0x01, 0x07, 0x08, 0x38, 0x3C, 0x7E, 0xB8, 0x7F, 0xFF};
  const Tensor bytes{.type = TensorType::I8, .shape = {5, 2}, .data = std::as_bytes(std::span(bits))};
  EXPECT_THAT(fp8_as_f16(bytes).to_floats(),
              testing::ElementsAre(0, 0x1p-9F, 7 * 0x1p-9F, 0x1p-6F, 1, 1.5F, 448, -1, testing::IsNan(),
                                   testing::IsNan()));
}

class SiblingScales : public testing::Test {
 protected:
  static constexpr int kColumns = 256;
  static constexpr int kRows = 2;
  static constexpr int kExperts = 3;

  /// Random blocks. With bytes in this range, every scale in every format is a number of moderate size.
  Tensor random_experts(TensorType type) {
    Tensor tensor{.name = "blk.0.ffn_up_exps.weight", .type = type, .shape = {kColumns, kRows, kExperts}};
    const bool has_exponent_bytes = type == TensorType::MXFP4;
    std::uniform_int_distribution<int> draw(has_exponent_bytes ? 0x7A : 0x3A,
                                            has_exponent_bytes ? 0x7F : 0x3F);
    bytes_.resize(tensor.bytes());
    for (std::byte& byte : bytes_) byte = static_cast<std::byte>(draw(random_));
    tensor.data = bytes_;
    return tensor;
  }

  static Tensor vector_of(std::string name, const std::vector<float>& values) {
    return {.name = std::move(name), .shape = {std::ssize(values)}, .data = std::as_bytes(std::span(values))};
  }

 private:
  std::mt19937 random_{1};
  std::vector<std::byte> bytes_;
};

TEST_F(SiblingScales, MultiplyEachExpertInEveryFormat) {
  const std::vector<float> scales{0.3F, -1.7F, 0.011F};
  for (const TypeInfo& format : kTensorTypes) {
    if (file_type_of(format.type) != format.type) continue;
    const Tensor stored = random_experts(format.type);
    ModelFile model{.tensors = {vector_of("blk.0.ffn_up_exps.scale", scales), stored,
                                vector_of("blk.0.ffn_up_exps.input_scale", scales)}};
    fold_sibling_scales(model);
    ASSERT_EQ(model.tensors.size(), 1U);

    const std::vector<float> before = stored.to_floats();
    const std::vector<float> after = model.tensors[0].to_floats();
    const float largest =
        std::abs(std::ranges::max(before, {}, [](float weight) { return std::abs(weight); }));
    ASSERT_GT(largest, 0) << format.name;
    // Half a step of Q8_0, for the formats that become that. Otherwise two roundings to F16's 11 bits.
    const bool is_requantized = format.type == TensorType::MXFP4 || format.type == TensorType::IQ1_M;
    const bool is_exact = format.type == TensorType::NVFP4;
    EXPECT_EQ(row_bytes(file_type_of(model.tensors[0].type), kColumns) == row_bytes(format.type, kColumns),
              !is_requantized)
        << format.name;
    const float share = is_exact ? 0 : (is_requantized ? 0.5F / 127 : 0) + 0x1p-10F;
    for (size_t i = 0; i < before.size(); ++i) {
      const float scale = scales[i / kColumns / kRows];
      ASSERT_NEAR(after[i], before[i] * scale, share * largest * std::abs(scale)) << format.name << " " << i;
    }
  }
}

TEST_F(SiblingScales, MustFitTheirMatrix) {
  for (const std::vector<float>& scales : {std::vector<float>{1, 2}, std::vector<float>{NAN}}) {
    ModelFile model{
        .tensors = {random_experts(TensorType::F16), vector_of("blk.0.ffn_up_exps.scale", scales)}};
    EXPECT_THAT([&] { fold_sibling_scales(model); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("blk.0.ffn_up_exps.scale")));
  }
}

TEST_F(SiblingScales, WithoutAMatrixAreLeftToBeRefused) {
  const std::vector<float> scales{2};
  ModelFile model{.tensors = {vector_of("output.scale", scales)}};
  fold_sibling_scales(model);
  EXPECT_NE(model.find("output.scale"), nullptr);
}

}  // namespace
}  // namespace trivet
