#include <algorithm>

#include "base/os/build_stamp.h"
#include "base/os/files.h"
#include "base/os/output_file.h"
#include "device/registry.h"
#include "fixtures/choice_test_base.h"

namespace trivet::test {
namespace {

using enum TensorType;
using enum Flaw::Kind;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class SelfCheck : public ChoiceTestBase {
 protected:
  auto warnings() const { return std::ranges::count(messages_, '\n'); }
};

TEST_F(SelfCheck, RunsOnlyTheChosenVariantsOnWhatTheModelNeeds) {
  EXPECT_THAT(choose(), UnorderedElementsAre("fast", "dot", "flash"));
  EXPECT_THAT(device_.ran,
              UnorderedElementsAre("fast Q4_K", "fast Q6_K", "dot Q4_K", "dot Q6_K", "flash F16"));
  EXPECT_EQ(messages_, "");
}

TEST_F(SelfCheck, RemembersEachCase) {
  const std::vector<std::string> first = choose();
  EXPECT_EQ(choose(), first);
  EXPECT_THAT(device_.ran, IsEmpty());

  needs_ = {{Q4_K, BF16}, {{32, Q8_0, F16}}};
  EXPECT_EQ(choose(), first);
  EXPECT_THAT(device_.ran, UnorderedElementsAre("fast BF16", "dot BF16", "flash Q8_0"));
}

TEST_F(SelfCheck, OneWrongValueInOneFormatDropsAVariant) {
  device_.flaws["fast"] = {OneWrongValue, Q6_K};
  for (int start = 0; start < 2; ++start) {
    EXPECT_THAT(choose(), UnorderedElementsAre("slow", "dot", "flash"));
    EXPECT_THAT(
        messages_,
        HasSubstr("warning: TEST0 runs without its kernel 'fast', which gives wrong results for Q6_K"));
    EXPECT_EQ(warnings(), 1);
  }
  EXPECT_THAT(device_.ran, IsEmpty());
}

TEST_F(SelfCheck, AFaultOfTheWidestTilesAloneIsFoundOnAGpu) {
  device_.description.kind = DeviceKind::DiscreteGpu;
  needs_.formats = {Q4_K};
  device_.variants = {{"wide", KernelRole::PromptMatmul}};
  device_.flaws["wide"] = {.least_tokens = 129};
  EXPECT_THAT(choose(), IsEmpty());
  EXPECT_THAT(messages_, HasSubstr("231 tokens"));
}

TEST_F(SelfCheck, AttentionForDecodeIsCheckedOnDecodeSteps) {
  device_.variants = {{"wrong", KernelRole::DecodeAttention}, {"right", KernelRole::DecodeAttention}};
  device_.flaws["wrong"] = {};
  EXPECT_THAT(choose(), UnorderedElementsAre("right"));
  EXPECT_THAT(messages_, HasSubstr("'wrong', which gives wrong results for head 32"));
}

TEST_F(SelfCheck, EachRoleFallsBackToThePortableKernel) {
  device_.flaws = {{"fast", {Throws}}, {"slow", {WritesPastTheEnd}}, {"dot", {}}, {"flash", {}}};
  EXPECT_THAT(choose(), IsEmpty());
  EXPECT_THAT(messages_,
              AllOf(HasSubstr("'fast', which does not run for Q4_K: the compiler gave up"),
                    HasSubstr("'slow', which gives wrong results for Q4_K: an op wrote past"),
                    HasSubstr("'dot'"), HasSubstr("'flash', which gives wrong results for head 32")));
  EXPECT_EQ(warnings(), 4);
}

TEST_F(SelfCheck, ADeviceThatIsWrongWithEveryKernelFailsAtEveryStart) {
  device_.flaws = {{"fast", {}}, {"portable", {}}};
  for (int start = 0; start < 2; ++start) {
    EXPECT_ERROR(choose_stream_options(device_, needs_, folder_), "The portable kernel fails too");
  }
}

TEST_F(SelfCheck, AVariantThatTakesTheDeviceDownIsLeftOutAtTheNextStart) {
  device_.flaws = {{"fast", {Throws}}, {"portable", {Throws}}};
  EXPECT_ERROR(choose_stream_options(device_, needs_, folder_), "trivet doctor --device TEST0");
  device_.flaws.erase("portable");
  EXPECT_THAT(choose(), UnorderedElementsAre("slow", "dot", "flash"));
}

TEST_F(SelfCheck, ALackOfMemoryIsNotHeldAgainstAVariant) {
  device_.is_full = true;
  EXPECT_THAT(choose(), IsEmpty());
  EXPECT_THAT(messages_, HasSubstr("could not be checked"));
  device_.is_full = false;
  EXPECT_THAT(choose(), UnorderedElementsAre("fast", "dot", "flash"));
}

TEST_F(SelfCheck, TheVariableOverridesTheChoiceButNotTheCheck) {
  device_.flaws["flash"] = {};
  setenv("TRIVET_KERNELS", "stand-in,flash", 1);
  EXPECT_THAT(choose(), UnorderedElementsAre("stand-in"));
  EXPECT_THAT(device_.ran, testing::Contains("stand-in Q6_K"));
  setenv("TRIVET_KERNELS", "portable", 1);
  EXPECT_THAT(choose(), IsEmpty());
  setenv("TRIVET_KERNELS", "fats", 1);
  EXPECT_ERROR(choose_stream_options(device_, needs_, folder_),
               "'fats'; choose from: portable, stand-in, fast");
}

TEST_F(SelfCheck, ANewDriverIsCheckedAfresh) {
  device_.flaws["fast"] = {};
  choose();
  device_.flaws.clear();
  device_.description.driver = "1.1";
  EXPECT_THAT(choose(), UnorderedElementsAre("fast", "dot", "flash"));
  EXPECT_EQ(file_count(), 1);
}

TEST_F(SelfCheck, EachCardHasItsOwnRecordWhateverItsNumber) {
  choose();
  device_.description.name = "TEST1";
  choose();
  EXPECT_THAT(device_.ran, IsEmpty());
  device_.description.pci_address = "0000:04:00.0";
  choose();
  EXPECT_EQ(device_.ran.size(), 5U);
  EXPECT_EQ(file_count(), 2);
}

TEST_F(SelfCheck, AStaleOrDamagedCacheIsRebuilt) {
  needs_.formats = {Q4_K};
  const std::vector<std::string> first = choose();
  const std::string good = read_file(cache().path());
  const auto with = [&](const std::string& old, const std::string& replacement) {
    return std::string(good).replace(good.find(old), old.size(), replacement);
  };
  for (const std::string& bad :
       {std::string(), std::string("[]"), std::string("\xFF\xFE"), good.substr(0, good.size() / 2),
        with("\"version\": ", "\"version\": 9"), with("\"build\": \"", "\"build\": \"0"),
        with("\"fault\": \"\"", "\"fault\": 7"), with("\"winners\"", "\"losers\"")}) {
    write_file(cache().path(), bad);
    EXPECT_EQ(choose(), first);
    EXPECT_EQ(device_.ran.size(), 3U) << bad;
    EXPECT_EQ(read_file(cache().path()), good);
  }
}

TEST_F(SelfCheck, ACacheThatCannotBeWrittenCostsOnlyTime) {
  std::filesystem::create_directory(cache().path());
  device_.flaws["fast"] = {};
  EXPECT_THAT(choose(), UnorderedElementsAre("slow", "dot", "flash"));
  EXPECT_THAT(messages_, HasSubstr("note: kernels are checked at every start"));
  EXPECT_THAT(choose_stream_options(device_, needs_, "").variants.value(),
              UnorderedElementsAre("slow", "dot", "flash"));
}

TEST(BuildStamp, BelongsToTheModuleOfADevice) {
  DeviceRegistry registry;
  const Device& cpu = registry.find("CPU");
  EXPECT_NE(build_stamp(&typeid(cpu)), build_stamp(&typeid(VariantDevice)));
  EXPECT_EQ(build_stamp(&typeid(VariantDevice)), build_stamp(&typeid(Flaw)));
}

}  // namespace
}  // namespace trivet::test
