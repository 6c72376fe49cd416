// What `doctor` finds in several devices together.
#include "fixtures/test_cards.h"
#include "fixtures/tiny_model.h"
#include "tools/doctor/consistency.h"
#include "tools/doctor/links.h"

namespace trivet::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> failures_in(const Findings& findings) {
  std::vector<std::string> failures;
  for (const Finding& finding : findings) {
    if (finding.status != Finding::Status::Failed) continue;
    EXPECT_NE(finding.remedy, "");
    failures.push_back(finding.subject + ": " + finding.detail);
  }
  return failures;
}

Findings findings_on_model(TestCards& cards) {
  Findings findings;
  examine_model(Model(tiny_model({.layers = 4})), cards.hardware(), {.threads = 1},
                [&](std::string_view, const Finding& finding) { findings.push_back(finding); });
  return findings;
}

TEST(DoctorAcrossDevices, TheLinkMatrixNamesTheWayThatFailsOnceInAThousand) {
  TestCards cards(2);
  cards[1].faults.from_peers = {LinkFault::Kind::DroppedTail, 1000};
  const Findings findings = examine_links(cards.hardware().devices, /*peer_copies=*/true);
  ASSERT_EQ(findings.size(), 4U);
  EXPECT_THAT(failures_in(findings),
              ElementsAre("TEST0 to TEST1, direct: 4 of 2002 patterns arrived damaged"));
  EXPECT_GT(findings.back().bytes_per_second, 0);
}

TEST(DoctorAcrossDevices, ADeviceThatMiscomputesAfterIdlingIsNamed) {
  TestCards cards(2);
  cards[1].faults.miscomputes_after = std::chrono::milliseconds(80);
  Findings findings;
  examine_together({}, cards.hardware().devices, {{TensorType::Q8_0}}, /*peer_copies=*/false,
                   [&](std::string_view, const Finding& finding) { findings.push_back(finding); });
  EXPECT_THAT(failures_in(findings),
              ElementsAre(AllOf(testing::StartsWith("TEST1: "), HasSubstr("other bits"))));
}

TEST(DoctorAcrossDevices, SoundDevicesGiveOneResultInEveryLayerSplit) {
  TestCards cards(2);
  const Findings findings = findings_on_model(cards);
  EXPECT_THAT(failures_in(findings), IsEmpty());
  ASSERT_EQ(findings.size(), 4U);
  EXPECT_EQ(findings[2].subject + ": " + findings[2].detail,
            "layer split, reversed: 20 greedy runs gave the same bits as TEST0 alone");
  EXPECT_EQ(findings[3].subject, "row split");
}

TEST(DoctorAcrossDevices, OffloadedExpertsRunAsInUseAndRepeat) {
  TestCards cards(2, {.memory = 12 * kMiB, .max_allocation = 2 * kMiB});
  Findings findings;
  examine_model(Model(tiny_model({.architecture = "gpt-oss", .layers = 4, .experts = 48})), cards.hardware(),
                {.threads = 1, .expert_bus_share = 0.5},
                [&](std::string_view, const Finding& finding) { findings.push_back(finding); });
  EXPECT_THAT(failures_in(findings), IsEmpty());
  ASSERT_FALSE(findings.empty());
  EXPECT_EQ(findings[0].detail, "20 greedy runs gave the same bits");
  // Only the first card runs alone, and each layer that it then offloads breaks its recording.
  EXPECT_GT(cards[0].tally.recordings, cards[1].tally.recordings + 1);
}

TEST(DoctorAcrossDevices, OneWrongProductIsTracedToItsLayerAndDevice) {
  TestCards cards(2);
  // TEST1 has layers 2 and 3 and the head: seven products a step, and eight steps a run.
  cards[1].faults.wrong_product = 7 * 8 * 4 + 7 * 2 + 5;
  EXPECT_THAT(failures_in(findings_on_model(cards)),
              ElementsAre("layer split: run 5 differs from run 1 in step 3, at layer 3 on TEST1"));
}

}  // namespace
}  // namespace trivet::test
