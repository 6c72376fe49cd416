// In an exact step, each token's logits have the bits that it gets in a step of its own.
#include "engine/exact_steps.h"

#include <climits>

#include "device/buffer.h"
#include "fixtures/evaluation.h"
#include "fixtures/tiny_model.h"
#include "fixtures/variant_device.h"
#include "self_check/harness/random.h"
#include "support/compare.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

constexpr int kLongestStep = 8;

/// Two texts that go on from prompts of these lengths. The first crosses a page, and the 128 positions at
/// which decode attention starts a new part.
class TwoTexts {
 public:
  static constexpr std::array kPrompts{115, 3};
  static constexpr int kDecoded = 24;

  explicit TwoTexts(Engine& engine) : engine_(engine) {
    for (int i = 0; i < 2; ++i) {
      texts_[i] = random_tokens(kPrompts[i] + kDecoded + kLongestStep, i);
      Sequence sequence = started(i);
      for (int token = 0; token < kDecoded; ++token)
        alone_[i].push_back(logits_of(engine, sequence, std::span(texts_[i]).subspan(sequence.size(), 1)));
    }
  }

  /// Verifies drafts of random lengths, for both texts where there is room, that go wrong at random tokens.
  void expect_same_bits_with_drafts(int step_tokens) {
    std::array sequences{started(0), started(1)};
    for (int step = 0; sequences[0].size() < kPrompts[0] + kDecoded - 1; ++step) {
      const int first = step_tokens - step % step_tokens;
      std::array drafts{draft(0, sequences[0], first), draft(1, sequences[1], step_tokens - first)};
      std::vector<TokenRun> runs;
      for (int i = 0; i < 2 && !drafts[i].empty(); ++i) {
        runs.push_back({&sequences[i], drafts[i], static_cast<int>(drafts[i].size())});
        ASSERT_TRUE(engine_.prepare_to_verify(sequences[i], runs[i].predictions));
      }
      engine_.verify_drafts(runs, kAllLogits, [&](const Prediction& prediction) {
        const int i = prediction.run;
        const int next = prediction.position + 1;
        EXPECT_TRUE(same_bits(prediction.logits, alone_[i].at(prediction.position - kPrompts[i])))
            << "text " << i << " at " << prediction.position << ", in step " << step;
        return next < sequences[i].size() && next < kPrompts[i] + kDecoded &&
               sequences[i].tokens()[next] == texts_[i][next];
      });
    }
  }

 private:
  Sequence started(int text) {
    Sequence sequence = engine_.start_sequence();
    engine_.evaluate({&sequence, std::span(texts_[text]).first(kPrompts[text])}, 1, [](const Prediction&) {});
    return sequence;
  }

  std::vector<Token> draft(int text, const Sequence& sequence, int count) {
    if (sequence.size() >= kPrompts[text] + kDecoded) return {};
    std::vector<Token> tokens(texts_[text].begin() + sequence.size(),
                              texts_[text].begin() + sequence.size() + count);
    if (const int wrong = 1 + random_.below(kLongestStep); wrong < count) tokens[wrong] = 300;
    return tokens;
  }

  Engine& engine_;
  Random random_;
  std::array<std::vector<Token>, 2> texts_;
  std::array<std::vector<std::vector<float>>, 2> alone_;
};

const EngineOptions kTwoSequences{.context = 256, .sequences = 2, .max_draft_tokens = kLongestStep - 1};

class ExactSteps : public DeviceTest {};

TEST_P(ExactSteps, GiveEachTokenItsOwnBitsAndUndoRejectedOnes) {
  const bool is_cpu = device().info().kind == DeviceKind::Cpu;
  std::vector<ModelShape> shapes{{.architecture = "qwen35", .type = TensorType::Q8_0, .layers = 2},
                                 {.architecture = "gpt-oss", .type = TensorType::Q8_0, .layers = 2}};
  if (is_cpu) shapes.insert(shapes.end(), {{.type = TensorType::Q4_0}, {.architecture = "gemma3"}});
  for (const ModelShape& shape : shapes) {
    SCOPED_TRACE(shape.architecture);
    Engine engine(Model(tiny_model(shape)), device(), cpu(), kTwoSequences);
    ASSERT_GE(engine.exact_tokens(), is_cpu ? kLongestStep : 3);
    TwoTexts(engine).expect_same_bits_with_drafts(std::min(engine.exact_tokens(), kLongestStep));
  }
}

TEST_P(ExactSteps, AreClaimedForHyperConnectionsOnlyWhereTheyHold) {
  if (device().info().kind != DeviceKind::Cpu) {
    const OpLimits limits{1, 1, 1, 1, 1};
    const Buffer workspace(device(), device().layout().workspace_bytes(limits), MemoryKind::Device);
    EXPECT_EQ(stream().create_ops(limits, workspace.span())->exact_tokens(/*with_all_families=*/true), 1);
    return stream().synchronize();
  }
  Engine engine(Model(tiny_model({.architecture = "deepseek4", .kv_heads = 1})), device(), cpu(),
                kTwoSequences);
  EXPECT_TRUE(has_exact_steps(engine, kLongestStep));
}

TRIVET_ON_EVERY_DEVICE(ExactSteps);

TEST(ExactStepsCheck, FindsAKernelThatDependsOnItsBatch) {
  for (const bool is_flawed : {false, true}) {
    VariantDevice gpu;
    gpu.variants.clear();
    if (is_flawed) gpu.flaws[std::string(kPortable)] = {.kind = Flaw::Kind::OneWrongValue, .least_tokens = 2};
    const Engine engine(Model(tiny_model()), gpu, cpu(), kTwoSequences);
    EXPECT_EQ(engine.exact_tokens(), is_flawed ? 1 : kLongestStep);
  }
}

}  // namespace
}  // namespace trivet::test
