// What the CPU backend promises beyond the ops' definitions.

#include <numeric>

#include "backends/cpu/instruction_set.h"
#include "base/os/environment.h"
#include "self_check/harness/op_harness.h"
#include "support/compare.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

constexpr int kRows = 333;
constexpr int kColumns = 512;
constexpr int kTokens = 150;
constexpr int kHeads = 6;
constexpr int kKvHeads = 2;
constexpr int kHeadSize = 64;
constexpr int kPages = 20;

class CpuBackend : public DeviceTest {
 protected:
  /// A gated projection of kTokens tokens, made in calls of `batch` tokens.
  std::vector<float> product(TensorType type, int threads, int batch) {
    const auto own_stream = device().create_stream({.threads = threads});
    OpHarness harness(device(), *own_stream, {.tokens = batch, .columns = kColumns});
    Random random;
    const Matrix gate = harness.input(random.matrix(type, kRows, kColumns));
    const Matrix up = harness.input(random.matrix(type, kRows, kColumns));
    const RmsNorm norm{harness.input(random.gains(kColumns)).data(), 1e-6F};
    const float* x = harness.input(random.normals(size_t{kTokens} * kColumns)).data();
    const auto out = harness.output(std::vector<float>(size_t{kTokens} * kRows));
    for (ptrdiff_t token = 0; token < kTokens; token += batch) {
      harness.ops().gated_project(
          {x + token * kColumns, batch, norm, gate, up, out.data() + token * kRows, kRows});
    }
    return harness.download(out);
  }

  /// Attention over a prompt, given in runs of `run` tokens, and then over one more token.
  std::vector<float> attention(int threads, int run) {
    constexpr int kPrompt = 600;
    const auto own_stream = device().create_stream({.threads = threads});
    OpHarness harness(device(), *own_stream, {.tokens = run, .sequences = 1, .heads = kHeads});
    Random random;
    std::vector<int32_t> counting(kPrompt + 1);
    std::iota(counting.begin(), counting.end(), 0);
    const int32_t* numbers = harness.input(counting).data();
    const int32_t* zeros = harness.input(std::vector<int32_t>(run)).data();
    const std::vector<float> inputs = random.normals(counting.size() * kHeads * kHeadSize);
    const auto out = harness.output(inputs);
    AttentionOp op{.heads = kHeads,
                   .kv_heads = kKvHeads,
                   .head_size = kHeadSize,
                   .q = harness.output(inputs).data(),
                   .k = harness.input(inputs).data(),
                   .v = harness.input(random.normals(inputs.size())).data(),
                   .rope = {harness.input(random.gains(kHeadSize / 2)).data(), kHeadSize},
                   .scale = 0.125F,
                   .keys = harness.cache(TensorType::F16, kPages, kKvHeads, kHeadSize),
                   .values = harness.cache(TensorType::Q8_0, kPages, kKvHeads, kHeadSize),
                   .out = out.data()};
    for (int first = 0; first <= kPrompt; first += run) {
      const int tokens = first < kPrompt ? run : 1;
      const int32_t* run_starts = harness.input(std::vector<int32_t>{0, tokens}).data();
      op.batch = {tokens, 1, tokens, run_starts, zeros, numbers + first, numbers, kPages};
      harness.ops().attention(op);
      op.q += tokens * kHeads * kHeadSize;
      op.out += tokens * kHeads * kHeadSize;
      op.k += tokens * kKvHeads * kHeadSize;
      op.v += tokens * kKvHeads * kHeadSize;
    }
    return harness.download(out);
  }
};

TEST_P(CpuBackend, RunsTheChosenInstructionSet) {
  EXPECT_EQ(device().info().architecture,
            cpu::choose_instruction_set(cpu::instruction_sets(), environment_variable("TRIVET_CPU_ISA")));
}

TEST_P(CpuBackend, PackedWeightsTakeNoMoreThanTheFile) {
  for (const TypeInfo& format : kTensorTypes) {
    EXPECT_EQ(device().layout().matrix_bytes(format.type, Layout::kRowGroup, kColumns),
              Layout::kRowGroup * row_bytes(format.type, kColumns));
  }
}

TEST_P(CpuBackend, MatmulsHaveTheSameBitsAtAnyThreadCountAndBatchSize) {
  for (const TypeInfo& format : kTensorTypes) {
    SCOPED_TRACE(format.name);
    const std::vector<float> expected = product(format.type, 1, kTokens);
    ASSERT_NE(expected.back(), 0);
    EXPECT_TRUE(same_bits(product(format.type, 7, kTokens), expected));
    EXPECT_TRUE(same_bits(product(format.type, 2, 3), expected));
    EXPECT_TRUE(same_bits(product(format.type, 3, 1), expected));
  }
}

TEST_P(CpuBackend, AttentionHasTheSameBitsAtAnyThreadCountAndPromptCut) {
  const std::vector<float> expected = attention(1, 600);
  EXPECT_TRUE(same_bits(attention(7, 600), expected));
  EXPECT_TRUE(same_bits(attention(2, 25), expected));
}

INSTANTIATE_TEST_SUITE_P(, CpuBackend, testing::Values("CPU"), [](const auto& test) { return test.param; });

}  // namespace
}  // namespace trivet::test
