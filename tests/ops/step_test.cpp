// All ops in a chain, as in a model: they share a workspace, repeat their bits, and can be recorded.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "self_check/harness/op_harness.h"
#include "support/compare.h"
#include "support/devices.h"
#include "support/formats.h"

namespace trivet::test {
namespace {

constexpr int kWidth = 256;
constexpr int kHeadSize = 64;
constexpr int kHeads = kWidth / kHeadSize;
constexpr int kStepVocabulary = 333;
constexpr int kCandidates = 4;
constexpr int kMaxTokens = 40;
constexpr int kPages = 40;

/// One layer of a model with one sequence. Models of one format have equal weights.
class Model {
 public:
  Model(Device& device, Stream& stream, TensorType type)
      : harness_(device, stream, {kMaxTokens, 1, kWidth, kHeads, kStepVocabulary}),
        table_(harness_.input(random_.matrix(type, kStepVocabulary, kWidth))),
        wide_(harness_.input(random_.matrix(type, kWidth, kWidth))),
        narrow_(harness_.input(random_.matrix(type, kHeadSize, kWidth))) {
    std::vector<int32_t> pages(kPages);
    std::iota(pages.rbegin(), pages.rend(), 0);
    harness_.overwrite(page_table_, pages);
  }

  /// Sets the inputs to `tokens` tokens from `position` on.
  void prepare(int position, int tokens) {
    std::vector<int32_t> positions(kMaxTokens);
    std::iota(positions.begin(), positions.end(), position);
    harness_.overwrite(positions_, positions);
    for (int32_t& id : positions) id = id * 31 % kStepVocabulary;
    harness_.overwrite(ids_, positions);
    harness_.overwrite(run_starts_, {0, tokens});
    harness_.overwrite(last_token_, {tokens - 1});
  }

  void queue(int tokens) {
    Ops& ops = harness_.ops();
    ops.embed({table_, 0, ids_.data(), tokens, x_});
    ops.project({.x = x_,
                 .tokens = tokens,
                 .norm = norm_,
                 .projections = {{{wide_, nullptr, q_, kWidth},
                                  {narrow_, nullptr, k_, kHeadSize},
                                  {narrow_, norm_.weight, v_, kHeadSize}}},
                 .projection_count = 3});
    ops.attention({.batch = {tokens, 1, tokens, run_starts_.data(), sequence_of_.data(), positions_.data(),
                             page_table_.data(), kPages},
                   .heads = kHeads,
                   .kv_heads = 1,
                   .head_size = kHeadSize,
                   .q = q_,
                   .k = k_,
                   .v = v_,
                   .rope = {norm_.weight, kHeadSize},
                   .scale = 0.1F,
                   .keys = keys_,
                   .values = values_,
                   .out = mixed_});
    ops.project(
        {.x = mixed_, .tokens = tokens, .projections = {{{wide_, nullptr, x_, kWidth}}}, .accumulate = true});
    ops.gated_project({x_, tokens, norm_, wide_, wide_, mixed_, kWidth});
    ops.gather({mixed_, last_token_.data(), 1, kWidth, x_});
    ops.project({.x = x_,
                 .tokens = 1,
                 .norm = norm_,
                 .projections = {{{table_, nullptr, logits_.data(), kStepVocabulary}}}});
    ops.top_candidates({logits_.data(), 1, kStepVocabulary, kCandidates, candidates_.data()});
  }

  /// The logits, and then the candidates' ids.
  std::vector<float> result() {
    std::vector<float> values = harness_.download(logits_);
    for (const Candidate& candidate : harness_.download(candidates_))
      values.push_back(static_cast<float>(candidate.id));
    return values;
  }

  std::vector<float> run(int position, int tokens) {
    prepare(position, tokens);
    queue(tokens);
    return result();
  }

 private:
  DeviceArray<int32_t> integers(size_t count) { return harness_.input(std::vector<int32_t>(count)); }
  float* activations(size_t columns) {
    return harness_.output(std::vector<float>(kMaxTokens * columns)).data();
  }

  Random random_;
  OpHarness harness_;
  Matrix table_;
  Matrix wide_;
  Matrix narrow_;
  RmsNorm norm_{harness_.input(random_.gains(kWidth)).data(), 1e-6F};
  PagedCache keys_ = harness_.cache(TensorType::F16, kPages, 1, kHeadSize);
  PagedCache values_ = harness_.cache(TensorType::F16, kPages, 1, kHeadSize);
  DeviceArray<int32_t> ids_ = integers(kMaxTokens);
  DeviceArray<int32_t> positions_ = integers(kMaxTokens);
  DeviceArray<int32_t> sequence_of_ = integers(kMaxTokens);
  DeviceArray<int32_t> run_starts_ = integers(2);
  DeviceArray<int32_t> last_token_ = integers(1);
  DeviceArray<int32_t> page_table_ = integers(kPages);
  float* x_ = activations(kWidth);
  float* q_ = activations(kWidth);
  float* k_ = activations(kHeadSize);
  float* v_ = activations(kHeadSize);
  float* mixed_ = activations(kWidth);
  DeviceArray<float> logits_ = harness_.output(std::vector<float>(kStepVocabulary));
  DeviceArray<Candidate> candidates_ = harness_.output(std::vector<Candidate>(kCandidates));
};

bool is_finite_and_varied(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); }) &&
         values[0] != values[1];
}

class Step : public DeviceTest {};

TEST_P(Step, ASecondConversationRepeatsTheBitsOfTheFirst) {
  for (const TypeInfo& format : kOneFormatPerKernel) {
    SCOPED_TRACE(format.name);
    Model model(device(), stream(), format.type);
    const std::vector<float> prompt = model.run(0, 37);
    const std::vector<float> reply = model.run(37, 1);
    const std::vector<float> short_prompt = model.run(38, 4);
    ASSERT_TRUE(is_finite_and_varied(short_prompt));
    EXPECT_TRUE(same_bits(model.run(0, 37), prompt));
    EXPECT_TRUE(same_bits(model.run(37, 1), reply));
    EXPECT_TRUE(same_bits(model.run(38, 4), short_prompt));
  }
}

TEST_P(Step, AReplayReadsTheInputsOfItsOwnTime) {
  for (const auto& [type, tokens] :
       {std::pair{TensorType::Q4_K, 1}, {TensorType::F16, 1}, {TensorType::Q8_0, 19}}) {
    Model direct(device(), stream(), type);
    Model recorded(device(), stream(), type);
    recorded.prepare(0, tokens);
    const auto recording = stream().record([&recorded, count = tokens] { recorded.queue(count); });
    for (const int position : {0, 1, 31, 32, 1200, 2}) {
      const std::vector<float> expected = direct.run(position, tokens);
      ASSERT_TRUE(is_finite_and_varied(expected));
      recorded.prepare(position, tokens);
      recording->replay();
      EXPECT_TRUE(same_bits(recorded.result(), expected)) << tokens << " tokens at " << position;
    }
  }
}

TEST_P(Step, RecordingRunsNothing) {
  Model model(device(), stream(), TensorType::Q4_K);
  model.prepare(0, 1);
  const std::vector<float> before = model.result();
  const auto recording = stream().record([&] { model.queue(1); });
  EXPECT_TRUE(same_bits(model.result(), before));
}

TRIVET_ON_EVERY_DEVICE(Step);

}  // namespace
}  // namespace trivet::test
