// The hyper-connection ops.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <optional>

#include "ops/reference/hyper.h"
#include "self_check/harness/mirrored_array.h"
#include "support/compare.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

using enum TensorType;

struct PreCase {
  HyperShape shape;
  bool update = false;
  bool in_place = false;  ///< of the streams, the gates, and x
  bool head = false;
  std::optional<TensorType> norm{};
  int parts = 0;  ///< if not 0, the op gets sums in place of weights
  int shift = 0;  ///< elements by which the arrays miss their alignment
};

std::string describe(const HyperShape& shape) {
  return fmt::format("{} x {} x {} {}", shape.tokens, shape.count, shape.width, type_info(shape.type).name);
}

/// Epsilons so large and so different that each shows in the results.
HyperGates uncommon_gates(const float* scale, const float* base, int iterations, float* post, float* comb) {
  return {scale, base, iterations, 0.01F, 0.001F, 1.5F, post, comb};
}

/// The arrays of a HyperPreOp.
struct PreArrays {
  PreCase c;
  OpHarness& harness;
  Random& random;
  size_t tokens = c.shape.tokens;
  size_t n = c.shape.count;
  size_t width = c.shape.width;
  size_t mixes = c.head ? n : hyper_mix_count(c.shape.count);

  MirroredArray streams = values(random.normals(tokens * n * width));
  MirroredArray x = values(random.normals(tokens * width));
  MirroredArray old_post = floats(random.gains(tokens * n));
  MirroredArray old_comb = floats(random.normals(tokens * n * n, 0.4F));
  MirroredArray weights =
      floats(random.normals(mixes * n * width, 1 / std::sqrt(static_cast<float>(n * width))));
  MirroredArray products = floats(random.normals(c.parts * tokens * mixes, 0.3F));
  MirroredArray squares = floats(random.gains(c.parts * tokens));
  MirroredArray scale = floats(random.gains(c.head ? 1 : 3));
  MirroredArray base = floats(random.normals(mixes));
  MirroredArray norm{harness, random.gains(width), c.norm.value_or(F32), c.shift};
  std::byte* scratch = harness.scratch(hyper_scratch_bytes(c.shape));

  MirroredArray updated = c.in_place ? streams : values(unwritten(tokens * n * width));
  MirroredArray post = c.in_place ? old_post : floats(unwritten(tokens * n));
  MirroredArray comb = c.in_place ? old_comb : floats(unwritten(tokens * n * n));
  MirroredArray out = c.in_place ? x : values(unwritten(tokens * width));

  MirroredArray values(const std::vector<float>& from) const {
    return {harness, from, c.shape.type, c.shift};
  }
  MirroredArray floats(const std::vector<float>& from) const { return {harness, from, F32, c.shift}; }

  HyperPostOp post_op(Side side) {
    return {c.shape,
            streams.on(side),
            {x.on(side), old_post.on<float>(side), old_comb.on<float>(side), updated.on(side)}};
  }

  HyperPreOp pre_op(Side side) {
    return {.shape = c.shape,
            .streams = (c.update && side == Side::Host ? updated : streams).on(side),
            .update = c.update ? post_op(side).update : HyperUpdate{},
            .weights = c.parts == 0 ? weights.on<float>(side) : nullptr,
            .sums = {c.parts, products.on<float>(side), squares.on<float>(side)},
            .rms_epsilon = 0.1F,
            .gates = uncommon_gates(scale.on<float>(side), base.on<float>(side), 20,
                                    c.head ? nullptr : post.on<float>(side), comb.on<float>(side)),
            .norm = {c.norm ? norm.on(side) : nullptr, c.norm.value_or(F32), 0.2F},
            .out = out.on(side),
            .scratch = scratch};
  }
};

class Hyper : public DeviceTest {
 protected:
  OpHarness new_harness() { return {device(), stream()}; }

  void check_gates(int tokens, int count, int iterations, float deviation = 2) {
    SCOPED_TRACE(fmt::format("{} tokens, {} streams, {} iterations", tokens, count, iterations));
    OpHarness harness = new_harness();
    const size_t gates = static_cast<size_t>(tokens) * count;
    MirroredArray mixes(harness, random_.normals(gates * (count + 2), deviation));
    MirroredArray scale(harness, random_.gains(3));
    MirroredArray base(harness, random_.normals(hyper_mix_count(count)));
    MirroredArray pre(harness, unwritten(gates));
    MirroredArray post(harness, unwritten(gates));
    MirroredArray comb(harness, unwritten(gates * count));
    const auto op = [&](Side side) -> HyperGatesOp {
      return {tokens, count, mixes.on<float>(side),
              uncommon_gates(scale.on<float>(side), base.on<float>(side), iterations, post.on<float>(side),
                             comb.on<float>(side)),
              pre.on<float>(side)};
    };
    harness.ops().hyper().gates(op(Side::Device));
    const reference::HyperResults expected = reference::hyper_gates(op(Side::Host));
    EXPECT_TRUE(matches(pre.download(), expected.pre, count));
    EXPECT_TRUE(matches(post.download(), expected.post, count));
    EXPECT_TRUE(matches(comb.download(), expected.comb, count * count));
  }

  void check_post(const PreCase& c) {
    SCOPED_TRACE(describe(c.shape));
    OpHarness harness = new_harness();
    PreArrays arrays{c, harness, random_};
    harness.ops().hyper().post(arrays.post_op(Side::Device));
    const reference::Row expected = reference::hyper_post(arrays.post_op(Side::Host));
    EXPECT_TRUE(matches(arrays.updated.download(), expected, c.shape.width));
  }

  void check_product(int tokens, int columns, int mixes, TensorType type, int parts) {
    SCOPED_TRACE(
        fmt::format("{} x {} x {} {} in {} parts", tokens, columns, mixes, type_info(type).name, parts));
    OpHarness harness = new_harness();
    const size_t rows = static_cast<size_t>(parts) * tokens;
    MirroredArray x(harness, random_.normals(static_cast<size_t>(tokens) * columns), type);
    MirroredArray weights(harness, random_.normals(static_cast<size_t>(mixes) * columns));
    MirroredArray products(harness, unwritten(rows * mixes));
    MirroredArray squares(harness, unwritten(rows));
    const auto op = [&](Side side) -> HyperProductOp {
      return {tokens,
              columns,
              mixes,
              type,
              x.on(side),
              weights.on<float>(side),
              {parts, products.on<float>(side), squares.on<float>(side)}};
    };
    const auto totals = [parts](const std::vector<float>& slabs) {
      std::vector<double> sums(slabs.size() / parts);
      for (size_t i = 0; i < slabs.size(); ++i) sums[i % sums.size()] += slabs[i];
      return std::vector<float>(sums.begin(), sums.end());
    };
    harness.ops().hyper().product(op(Side::Device));
    const reference::HyperTotals expected = reference::hyper_product(op(Side::Host));
    EXPECT_TRUE(matches(totals(products.download()), expected.products, mixes));
    EXPECT_TRUE(matches(totals(squares.download()), expected.squares, 1));
  }

  void check_pre(const PreCase& c) {
    SCOPED_TRACE(describe(c.shape));
    OpHarness harness = new_harness();
    PreArrays arrays{c, harness, random_};
    harness.ops().hyper().pre(arrays.pre_op(Side::Device));
    if (c.update) {
      const reference::Row updated = reference::hyper_post(arrays.post_op(Side::Host));
      EXPECT_TRUE(matches(arrays.updated.download(), updated, c.shape.width));
    }
    const reference::HyperResults expected = reference::hyper_pre(arrays.pre_op(Side::Host));
    EXPECT_TRUE(matches(arrays.out.download(), expected.out, c.shape.width));
    if (c.head) return;
    EXPECT_TRUE(matches(arrays.post.download(), expected.post, c.shape.count));
    EXPECT_TRUE(matches(arrays.comb.download(), expected.comb, c.shape.count * c.shape.count));
  }

  void check_batches(HyperShape shape, std::optional<TensorType> norm) {
    // Other devices have no kernels for large batches, and the reference takes seconds for them.
    if (!GetParam().starts_with("CUDA")) shape.tokens = 3;
    check_pre({.shape = shape, .norm = norm});
    check_pre({.shape = shape, .update = true, .in_place = norm.has_value(), .norm = norm});
    check_pre({.shape = shape, .head = true, .norm = norm});
    shape.tokens = 1;
    check_pre({.shape = shape, .head = true});
  }

  Random random_;
};

TEST_P(Hyper, GatesForEveryCountAndAnyIterations) {
  for (int count = HyperShape::kMinCount; count <= HyperShape::kMaxCount; ++count) {
    for (const int iterations : {0, 1, 2, 20, 57}) check_gates(37, count, iterations);
  }
  for (const int tokens : {1, 17'001}) check_gates(tokens, 4, 20);
}

TEST_P(Hyper, GatesSurviveLogitsThatWouldOverflow) {
  for (const int count : {3, 4}) check_gates(50, count, 20, 200);
}

TEST_P(Hyper, ExpandCopiesExactly) {
  for (const HyperShape& shape : {HyperShape{3, 4, 1000, F32}, {1, 2, 1, F16}, {5, 7, 333, BF16}}) {
    OpHarness harness = new_harness();
    PreArrays arrays{{.shape = shape}, harness, random_};
    harness.ops().hyper().expand({shape, arrays.x.on(Side::Device), arrays.updated.on(Side::Device)});
    const std::vector<float> x = arrays.x.download();
    std::vector<float> expected;
    for (int row = 0; row < shape.tokens * shape.count; ++row) {
      std::copy_n(&x[row / shape.count * arrays.width], shape.width, std::back_inserter(expected));
    }
    EXPECT_TRUE(same_bits(arrays.updated.download(), expected));
  }
}

TEST_P(Hyper, PostUpdatesTheStreams) {
  for (const TensorType type : kValueTypes) {
    check_post({.shape = {5, 4, 1160, type}});
    check_post({.shape = {3, 4, 8, type}, .in_place = true});
    check_post({.shape = {3, 4, 520, type}, .shift = 1});
    for (const int count : {2, 4, 5, 8}) check_post({.shape = {3, count, 531, type}, .in_place = true});
  }
}

TEST_P(Hyper, ProductKeepsThePrecisionOfF32AndWritesEverySlab) {
  for (const TensorType type : kValueTypes) {
    check_product(13, 2080, 24, type, 3);
    check_product(1, 1, 1, type, 1);
    check_product(9, 1031, 53, type, 40);
    check_product(3, 516, 4, type, 1);
  }
  check_product(16, 16384, 24, BF16, 32);
}

TEST_P(Hyper, PreWithAndWithoutANorm) {
  for (const TensorType type : kValueTypes) {
    check_pre({.shape = {1, 4, 4096, type}});
    for (const TensorType norm : kValueTypes) {
      check_pre({.shape = {11, 4, 264, type}, .norm = norm});
      check_pre({.shape = {2, 4, 264, type}, .norm = norm, .shift = 1});
    }
  }
}

TEST_P(Hyper, PreForEveryCountAndOddWidths) {
  for (int count = HyperShape::kMinCount; count <= HyperShape::kMaxCount; ++count) {
    const TensorType type = kValueTypes[count % 3];
    check_pre({.shape = {9, count, 1, type}});
    check_pre({.shape = {9, count, 301, type}, .update = true, .in_place = true, .norm = type});
    check_pre({.shape = {2, count, 2051, type}, .head = true});
  }
}

TEST_P(Hyper, PreNormalizesRowsTooWideForLocalMemory) {
  for (const int width : {8200, 8201}) check_pre({.shape = {2, 4, width, BF16}, .norm = BF16});
}

TEST_P(Hyper, PreFromGivenSums) {
  for (const int parts : {1, 16, 37}) {
    check_pre({.shape = {19, 4, 64, BF16}, .norm = BF16, .parts = parts});
    check_pre({.shape = {3, 3, 2100, F32}, .parts = parts});
  }
}

TEST_P(Hyper, FusedUpdateAlsoInPlace) {
  for (const TensorType type : kValueTypes) {
    for (const bool in_place : {false, true}) {
      check_pre({.shape = {10, 4, 392, type}, .update = true, .in_place = in_place, .norm = F32});
      check_pre({.shape = {3, 4, 392, type}, .update = true, .in_place = in_place, .head = true});
    }
  }
}

TEST_P(Hyper, ManyTokens) {
  check_pre({.shape = {4500, 4, 32, BF16}, .update = true, .in_place = true, .norm = BF16});
  check_pre({.shape = {2100, 2, 9, F32}});
}

// On NVIDIA's cards, these take the cluster kernels, for three tiles or more.
TEST_P(Hyper, BatchesThatLeaveLanesWithoutColumns) { check_batches({345, 4, 1032, BF16}, F16); }
TEST_P(Hyper, BatchesOfWidth4096) { check_batches({231, 4, 4096, BF16}, std::nullopt); }
TEST_P(Hyper, BatchesOfWidth7168) { check_batches({150, 4, 7168, BF16}, BF16); }
TEST_P(Hyper, BatchesOfWidth8192) { check_batches({145, 4, 8192, BF16}, std::nullopt); }

// With seven clusters, a work-group owns 32 tokens or 33, and so has one batch of gates or two.
TEST_P(Hyper, BatchesThatFillAWarpWithGates) {
  const int tokens = GetParam().starts_with("CUDA") ? 3619 : 3;
  check_pre({.shape = {tokens, 4, 1024, BF16}, .update = true, .in_place = true, .norm = F32});
}

TEST_P(Hyper, NoTokensTouchNothing) {
  OpHarness harness = new_harness();
  HyperOps& ops = harness.ops().hyper();
  HyperPreOp pre;
  pre.shape.width = 8;
  EXPECT_NO_THROW({
    ops.gates({});
    ops.expand({.shape = pre.shape});
    ops.post({pre.shape, nullptr, {}});
    ops.product({.columns = 8, .mixes = 1, .sums = {.parts = 1}});
    ops.pre(pre);
    stream().synchronize();
  });
}

TEST_P(Hyper, RefusesWhatIsOutOfRange) {
  OpHarness harness = new_harness();
  const auto expect_refusal = [&](const HyperShape& shape, const char* words) {
    HyperPreOp op;
    op.shape = shape;
    EXPECT_THAT([&] { harness.ops().hyper().pre(op); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(words)));
  };
  expect_refusal({1, 9, 8, F32}, "2 to 8 streams, not 9");
  expect_refusal({-1, 4, 8, F32}, "tokens, not -1");
  expect_refusal({1, 4, 0, F32}, "values in a stream, not 0");
  expect_refusal({1, 4, 32, Q8_0}, "not Q8_0");
  expect_refusal({1, 4, 8, F32}, "slabs of sums, not 0");
}

TRIVET_ON_EVERY_DEVICE(Hyper);

}  // namespace
}  // namespace trivet::test
