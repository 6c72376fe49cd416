#include "backends/cpu/instruction_set.h"

#include <gmock/gmock.h>

#include <array>

#include "base/error.h"

namespace trivet::cpu {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::array kSets{InstructionSet{"wide", "wide registers", false},
                           InstructionSet{"narrow", "narrow registers", true},
                           InstructionSet{"portable", "nothing", true}};

TEST(InstructionSet, TheFirstSupportedIsTheDefault) {
  EXPECT_EQ(choose_instruction_set(kSets, std::nullopt), "narrow");
}

TEST(InstructionSet, ASlowerOneCanBeForced) {
  EXPECT_EQ(choose_instruction_set(kSets, "portable"), "portable");
}

TEST(InstructionSet, AnUnsupportedOneIsRefusedWithWhatItNeeds) {
  EXPECT_THAT([] { choose_instruction_set(kSets, "wide"); },
              ThrowsMessage<Error>(AllOf(HasSubstr("TRIVET_CPU_ISA is 'wide'"), HasSubstr("wide registers"),
                                         EndsWith("choose from: narrow, portable"))));
}

TEST(InstructionSet, AnUnknownOneIsRefusedWithTheChoices) {
  EXPECT_THAT([] { choose_instruction_set(kSets, "sse9"); },
              ThrowsMessage<Error>(AllOf(HasSubstr("'sse9', which names no instruction set"),
                                         EndsWith("choose from: narrow, portable"))));
}

TEST(InstructionSet, OneThatIsNotBuiltIsPassedOverOrRefused) {
  auto sets = kSets;
  sets[1].built = false;
  EXPECT_EQ(choose_instruction_set(sets, std::nullopt), "portable");
  EXPECT_THAT([&] { choose_instruction_set(sets, "narrow"); },
              ThrowsMessage<Error>(AllOf(HasSubstr("this build lacks"), EndsWith("choose from: portable"))));
  sets[2].built = false;
  EXPECT_THAT([&] { choose_instruction_set(sets, std::nullopt); },
              ThrowsMessage<Error>(HasSubstr("no kernels for this processor")));
}

TEST(InstructionSet, ThisProcessorHasThePortableOne) {
  EXPECT_EQ(choose_instruction_set(instruction_sets(), "portable"), "portable");
}

}  // namespace
}  // namespace trivet::cpu
