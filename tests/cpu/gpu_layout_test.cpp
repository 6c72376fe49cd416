// Experts that the CPU computes from the GPUs' layout. src/ops/reference derives the tolerances.

#include <algorithm>
#include <cmath>
#include <list>

#include "device/host_stream.h"
#include "kernels/layout.h"
#include "ops/reference/experts.h"
#include "self_check/checks/experts.h"
#include "self_check/harness/op_harness.h"
#include "support/activations.h"
#include "support/compare.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

/// A case's operands, with every matrix in the file's form for the reference and in the GPUs' for the CPU.
class PackedCase {
 public:
  explicit PackedCase(const MixCase& test)
      : test_(test),
        x_(random_.rows(test.tokens, test.width, test.edit)),
        earlier_(test.accumulate ? random_.normals(x_.size()) : std::vector<float>(x_.size(), NAN)),
        choices_(size_t{1} * test.tokens * test.chosen),
        shared_weights_(random_.gains(test.tokens)) {
    for (ExpertChoice& choice : choices_) {
      const int expert = random_.below(std::min(test.experts, test.choosable));
      choice = {expert < test.absent_before ? expert - 1 : expert, random_.uniform(0.1F, 1)};
    }
    stored_ = {.x = x_.data(),
               .tokens = test.tokens,
               .width = test.width,
               .experts = test.experts,
               .chosen = test.chosen,
               .choices = choices_.data(),
               .activation = test.activation,
               .routed = {test.absent_before, test.experts - test.absent_before - test.absent_after},
               .shared = {.count = test.shared ? 1 : 0},
               .shared_weights = test.weighs_shared ? shared_weights_.data() : nullptr,
               .out = earlier_.data(),
               .accumulate = test.accumulate};
    packed_ = stored_;
    add_bank(test.routed, stored_.routed, packed_.routed);
    if (test.shared) add_bank(*test.shared, stored_.shared, packed_.shared);
  }

  std::vector<reference::Estimate> expected() const { return reference::mix_experts(stored_); }

  /// Runs the tokens in calls of `batch`, which divides their count.
  std::vector<float> run(Device& device, int threads, int batch) const {
    const auto stream = device.create_stream({.threads = threads});
    OpHarness harness(device, *stream);
    const auto out = harness.output(earlier_);
    const int hidden = std::max(packed_.routed.hidden(), packed_.shared.hidden());
    MixExpertsOp op = packed_;
    op.tokens = batch;
    op.scratch = harness.scratch(expert_scratch_bytes({batch, op.width, hidden, op.experts, op.chosen}));
    for (ptrdiff_t token = 0; token < test_.tokens; token += batch) {
      op.x = &x_[token * op.width];
      op.choices = &choices_[token * op.chosen];
      op.shared_weights = test_.weighs_shared ? &shared_weights_[token] : nullptr;
      op.out = out.data() + token * op.width;
      dynamic_cast<HostStream&>(*stream).mix_experts_in_gpu_layout(op, {});
    }
    return harness.download(out);
  }

 private:
  void add_bank(const BankShape& shape, ExpertBank& stored, ExpertBank& packed) {
    if (stored.count == 0) return;
    const auto add = [&](ExpertMatrices ExpertBank::*which, TensorType type, int rows, int columns) {
      const int all_rows = (stored.count - 1) * round_up(rows, Layout::kRowGroup) + rows;
      const std::byte* file = kept_.emplace_back(random_.matrix(type, all_rows, columns).bytes).data();
      const kernels::GpuLayout layout;
      std::byte* planes = kept_.emplace_back(layout.matrix_bytes(type, all_rows, columns)).data();
      layout.pack_rows(type, all_rows, columns, file, planes);
      const float* bias = test_.bias
                              ? biases_.emplace_back(random_.normals(size_t{1} * stored.count * rows)).data()
                              : nullptr;
      stored.*which = {{file, type, rows, columns}, bias};
      packed.*which = {{planes, type, rows, columns}, bias};
    };
    add(&ExpertBank::gate, shape.gate, shape.hidden, test_.width);
    add(&ExpertBank::up, shape.up, shape.hidden, test_.width);
    add(&ExpertBank::down, shape.down, test_.width, shape.hidden);
  }

  MixCase test_;
  Random random_;
  std::vector<float> x_;
  std::vector<float> earlier_;
  std::vector<ExpertChoice> choices_;
  std::vector<float> shared_weights_;
  std::list<std::vector<std::byte>> kept_;
  std::list<std::vector<float>> biases_;
  MixExpertsOp stored_;
  MixExpertsOp packed_;
};

class GpuLayoutExperts : public DeviceTest {
 protected:
  /// Against the reference, and then for the same bits with other threads and one token at a time.
  void check(const MixCase& test) {
    const PackedCase operands(test);
    const std::vector<float> found = operands.run(device(), 1, test.tokens);
    EXPECT_TRUE(matches(found, operands.expected(), test.width));
    EXPECT_TRUE(same_bits(operands.run(device(), 3, test.tokens), found));
    EXPECT_TRUE(same_bits(operands.run(device(), 2, 1), found));
  }
};

// A step has 128, 256 or 512 columns. Rows that are shorter take the GPU's own decoders, and those that end
// within a step repeat some chunks. The other matrices are F32, whose small error leaves the tolerance tight.
TEST_P(GpuLayoutExperts, EveryFormatAtEveryKindOfLength) {
  const auto lengths = [](int block) {
    return block == 256 ? std::array{256, 768} : std::array{round_up(96, block), round_up(1056, block)};
  };
  for (const TypeInfo& format : kTensorTypes) {
    for (const int columns : lengths(format.block_weights)) {
      SCOPED_TRACE(testing::Message() << format.name << ", " << columns << " columns");
      const TensorType type = format.type;
      check({.tokens = 2, .width = columns, .experts = 2, .routed = {40, type, type, TensorType::F32}});
      check({.tokens = 2,
             .width = 40,
             .experts = 2,
             .routed = {columns, TensorType::F32, TensorType::F32, type}});
    }
  }
}

TEST_P(GpuLayoutExperts, FormatsThatTakeDifferentInputs) {
  using enum TensorType;
  check({.tokens = 3, .width = 512, .experts = 2, .routed = {512, Q4_K, IQ4_XS, Q6_K}, .bias = true});
  check({.tokens = 3,
         .width = 512,
         .routed = {64, F32, F16, MXFP4},
         .shared = BankShape{32, Q8_0, BF16, Q8_0}});
}

TEST_P(GpuLayoutExperts, SizesThatFillNoChunk) {
  check({.width = 1, .routed = {1}});
  check({.tokens = 3, .width = 75, .routed = {21, TensorType::F16}, .shared = BankShape{7}, .bias = true});
  check({.tokens = 3, .width = 40, .routed = {550}, .activation = {Activation::Function::Sigmoid, 7, 1, 1}});
}

TEST_P(GpuLayoutExperts, EveryActivationWithClampsAndBiases) {
  for (const auto function : kActivationFunctions)
    check(
        {.tokens = 2, .width = 64, .routed = {40}, .activation = {function, 0.7F, 1.702F, 1}, .bias = true});
}

TEST_P(GpuLayoutExperts, Ungated) {
  check({.tokens = 3,
         .width = 544,
         .routed = {.hidden = 96, .gate = TensorType::Q8_0, .is_gated = false},
         .activation = {Activation::Function::SquaredRelu},
         .bias = true});
}

TEST_P(GpuLayoutExperts, IgnoresChoicesOutsideItsBank) {
  for (const bool accumulate : {false, true}) {
    MixCase test{.tokens = 9,
                 .width = 64,
                 .routed = {32},
                 .absent_before = 2,
                 .absent_after = 1,
                 .bias = true,
                 .accumulate = accumulate};
    check(test);
    test.choosable = 2;
    check(test);
    test.absent_after = 3;
    test.shared = test.routed;
    test.weighs_shared = true;
    check(test);
  }
}

TEST_P(GpuLayoutExperts, ManyTokensForEachExpertAndManyExperts) {
  check({.tokens = 37, .width = 544, .experts = 3, .routed = {32, TensorType::MXFP4}});
  check({.tokens = 200, .width = 8, .experts = kMaxExperts, .chosen = kMaxChosenExperts, .routed = {8}});
}

TEST_P(GpuLayoutExperts, NanSpoilsOnlyItsToken) {
  for (const TensorType type : {TensorType::F32, TensorType::Q8_0}) {
    check({.tokens = 3,
           .width = 544,
           .routed = {32, type},
           .activation = {.limit = 7},
           .edit = [](int token, std::span<float> x) { x[5] = token == 1 ? NAN : x[5]; }});
  }
}

INSTANTIATE_TEST_SUITE_P(, GpuLayoutExperts, testing::Values("CPU"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace trivet::test
