// ChecksumOp and AddOp.

#include <gmock/gmock.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/checksum.h"
#include "self_check/harness/op_harness.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

using Words = std::vector<uint32_t>;

constexpr int kRun = ChecksumOp::kRunWords;

struct Transfer {
  Words words;
  uint32_t serial = 7;
  uint32_t tag = 3;
};

Words plain_checksums(const Transfer& transfer) {
  Words sums(ceil_div<size_t>(transfer.words.size(), kRun), checksum_start(transfer.serial, transfer.tag));
  for (size_t i = 0; i < transfer.words.size(); ++i)
    sums[i / kRun] += checksum_term(transfer.words[i], static_cast<int>(i));
  return sums;
}

class LinkOps : public DeviceTest {
 protected:
  Transfer draw_transfer(int count) {
    Words words(count);
    for (uint32_t& word : words) word = static_cast<uint32_t>(random_.bits());
    return {words};
  }

  static ChecksumOp op_for(OpHarness& harness, const Transfer& transfer, uint32_t* checksums) {
    return {.words = harness.input(transfer.words).data(),
            .count = static_cast<int>(transfer.words.size()),
            .serial = harness.input(Words{transfer.serial}).data(),
            .tag = transfer.tag,
            .checksums = checksums};
  }

  /// The flag after comparing what arrived with the checksums of what was sent.
  uint32_t compare(const Transfer& sent, const Transfer& arrived, uint32_t flag_before = 0) {
    OpHarness harness(device(), stream());
    const auto checksums = harness.output(plain_checksums(sent));
    const auto damaged = harness.output(Words{flag_before});
    ChecksumOp op = op_for(harness, arrived, checksums.data());
    op.damaged = damaged.data();
    harness.ops().checksum(op);
    EXPECT_EQ(harness.download(checksums), plain_checksums(sent));
    return harness.download(damaged).front();
  }

  Random random_;
};

TEST_P(LinkOps, ChecksumsEqualTheirDefinition) {
  for (const int count : {0, 1, 63, 257, kRun - 1, kRun, kRun + 1, 3 * kRun + 500}) {
    const Transfer transfer = draw_transfer(count);
    OpHarness harness(device(), stream());
    const auto checksums = harness.output(Words(ceil_div(count, kRun)));
    harness.ops().checksum(op_for(harness, transfer, checksums.data()));
    EXPECT_EQ(harness.download(checksums), plain_checksums(transfer)) << count << " words";
  }
}

TEST_P(LinkOps, AnIntactTransferLeavesTheFlagAsItWas) {
  const Transfer sent = draw_transfer(2 * kRun + 9);
  EXPECT_EQ(compare(sent, sent), 0U);
  EXPECT_EQ(compare(sent, sent, 1), 1U);
}

TEST_P(LinkOps, OneFlippedBitIsSeenAnywhere) {
  const Transfer sent = draw_transfer(2 * kRun + 9);
  for (const int index : {0, 255, 256, kRun - 1, kRun, 2 * kRun + 8}) {
    Transfer arrived = sent;
    arrived.words[index] ^= 1U << random_.below(32);
    EXPECT_EQ(compare(sent, arrived), 1U) << "word " << index;
  }
}

TEST_P(LinkOps, ADroppedTailAndSwappedWordsAreSeen) {
  const Transfer sent = draw_transfer(kRun + 100);
  Transfer cut = sent;
  std::fill(cut.words.end() - 16, cut.words.end(), 0);
  EXPECT_EQ(compare(sent, cut), 1U);
  Transfer swapped = sent;
  std::swap(swapped.words[5], swapped.words[6]);
  EXPECT_EQ(compare(sent, swapped), 1U);
}

TEST_P(LinkOps, AStaleTransferIsSeenThoughItsOwnChecksumsCameWithIt) {
  const Transfer earlier = draw_transfer(100);
  EXPECT_EQ(compare(earlier, {earlier.words, earlier.serial + 1, earlier.tag}), 1U);
  EXPECT_EQ(compare(earlier, {earlier.words, earlier.serial, earlier.tag + 1}), 1U);
}

TEST_P(LinkOps, TermsAreAddedInTheirOrderToTheBit) {
  for (const int values : {1, 255, 257, 1000}) {
    for (const int term_count : {1, 2, 4}) {
      const int stride = values + 3;
      const std::vector<float> terms = random_.normals(static_cast<size_t>(term_count) * stride, 1000);
      std::vector<float> expected = random_.normals(values);
      OpHarness harness(device(), stream());
      const auto sum = harness.output(expected);
      harness.ops().add({harness.input(terms).data(), term_count, stride, values, sum.data()});
      for (int i = 0; i < values; ++i) {
        float total = terms[i];
        for (int term = 1; term < term_count; ++term) total += terms[term * stride + i];
        expected[i] += total;
      }
      EXPECT_EQ(harness.download(sum), expected) << term_count << " terms of " << values;
    }
  }
}

TRIVET_ON_EVERY_DEVICE(LinkOps);

}  // namespace
}  // namespace trivet::test
