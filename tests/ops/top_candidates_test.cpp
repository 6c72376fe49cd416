#include <algorithm>
#include <cmath>
#include <numeric>

#include "self_check/checks/rows.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

constexpr int kLargeVocabulary = 151936;
constexpr int kMaxCount = TopCandidatesOp::kMaxCount;

class TopCandidates : public DeviceTest {
 protected:
  void check(const std::vector<float>& logits, int vocabulary, int count) {
    EXPECT_NO_THROW(check_top_candidates(device(), stream(), logits, vocabulary, count));
  }

  Random random_;
};

TEST_P(TopCandidates, SmallVocabularies) {
  for (const int vocabulary : {1, 2, 31, 128, 129, 1000, 4097}) {
    for (const int count : {1, 40, kMaxCount}) {
      check(random_.normals(size_t{3} * vocabulary, 5), vocabulary, std::min(count, vocabulary));
    }
  }
}

TEST_P(TopCandidates, LargeVocabulary) {
  for (const int count : {1, 40, kMaxCount})
    check(random_.normals(kLargeVocabulary, 5), kLargeVocabulary, count);
  check(random_.normals(size_t{2} * 50257, 5), 50257, 7);
}

TEST_P(TopCandidates, ManyRows) { check(random_.normals(size_t{35} * 777), 777, 5); }

TEST_P(TopCandidates, WinnersThatLieTogether) {
  constexpr int kVocabulary = 20001;
  std::vector<float> logits(kVocabulary);
  std::iota(logits.begin(), logits.end(), -30000.0F);
  check(logits, kVocabulary, kMaxCount);
  std::ranges::reverse(logits);
  check(logits, kVocabulary, kMaxCount);
  // One thread of a strided loop meets all of these.
  for (int id = 0; id < kVocabulary; id += 256) logits[id] = random_.uniform(1, 2);
  check(logits, kVocabulary, kMaxCount);
}

TEST_P(TopCandidates, TiesGoToTheLowerId) {
  for (const int vocabulary : {300, 20001}) {
    std::vector<float> logits = random_.normals(vocabulary);
    for (float& logit : logits) logit = std::round(logit);
    for (const int count : {1, kMaxCount}) {
      check(logits, vocabulary, count);
      check(std::vector<float>(vocabulary, -2.5F), vocabulary, count);
    }
  }
}

TEST_P(TopCandidates, BothZerosAreEqual) {
  for (const int count : {1, 4}) check({-1.0F, -0.0F, 0.0F, -0.0F, 0.0F}, 5, count);
}

TEST_P(TopCandidates, MinusInfinityRanksLast) {
  constexpr int kVocabulary = 5000;
  std::vector<float> logits(size_t{2} * kVocabulary, -INFINITY);
  logits[4321] = -3e38F;
  logits[17] = 1;
  for (const int count : {1, 40}) check(logits, kVocabulary, count);
}

TEST_P(TopCandidates, NanOrInfinityComesFirstInItsRowAlone) {
  constexpr int kVocabulary = 9001;
  for (const float fault : {NAN, -NAN, INFINITY}) {
    for (const int id : {0, 4500, kVocabulary - 1}) {
      for (const int count : {1, 8}) {
        std::vector<float> logits = random_.normals(size_t{2} * kVocabulary);
        logits[id] = fault;
        logits[kVocabulary + 123] = 9;
        const std::vector<Candidate> found =
            select_candidates(device(), stream(), logits, kVocabulary, count);
        EXPECT_TRUE(std::isnan(found[0].logit) || found[0].logit == INFINITY)
            << fault << " at " << id << " gave " << found[0].logit;
        EXPECT_EQ(found[count].id, 123);
      }
    }
  }
}

TRIVET_ON_EVERY_DEVICE(TopCandidates);

}  // namespace
}  // namespace trivet::test
