// The collective among several ranks, against a stand-in for the library.

#include "backends/common/nccl.h"

#include <gmock/gmock.h>

#include <array>

#include "base/os/environment.h"
#include "device/fake_device.h"

namespace trivet::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Nccl : public testing::Test {
 protected:
  std::unique_ptr<Collective> open(const char* library = "libfake-nccl.so") {
    std::vector<common::NcclRank> ranks;
    for (size_t i = 0; i < 3; ++i) ranks.push_back({&devices_[i], cards_[i], &cards_[i]});
    return common::create_nccl_collective(program_folder() / "tests/backends_common/modules" / library,
                                          ranks);
  }

  std::vector<Span> buffers() {
    std::vector<Span> spans;
    for (size_t i = 0; i < 3; ++i)
      spans.push_back({&devices_[i], MemoryKind::Device, reinterpret_cast<std::byte*>(texts_[i].data()),
                       texts_[i].size()});
    return spans;
  }

  std::array<FakeDevice, 3> devices_{FakeDevice({.name = "GPU2"}), FakeDevice({.name = "GPU0"}),
                                     FakeDevice({.name = "GPU1"})};
  std::array<int, 3> cards_{2, 0, 1};
  std::array<std::string, 3> texts_{"ab....", "..cd..", "....ef"};
};

TEST_F(Nccl, GivesEveryRankEveryPart) {
  const auto collective = open();
  ASSERT_NE(collective, nullptr);
  collective->all_gather(buffers());
  EXPECT_THAT(texts_, testing::Each("abcdef"));
}

TEST_F(Nccl, IsAbsentWithoutItsLibraryOrForTwoRanksOnOneCard) {
  EXPECT_EQ(open("libabsent.so"), nullptr);
  cards_[1] = cards_[0];
  EXPECT_EQ(open(), nullptr);
}

TEST_F(Nccl, WarnsAndIsAbsentIfItDoesNotStart) {
  cards_[0] = 99;
  testing::internal::CaptureStderr();
  EXPECT_EQ(open(), nullptr);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("failed while starting: invalid usage"));
}

TEST_F(Nccl, PassesOnAFailure) {
  const auto collective = open();
  cards_[1] = 7;
  EXPECT_THAT([&] { collective->all_gather(buffers()); },
              ThrowsMessage<Error>(HasSubstr("failed while gathering")));
}

TEST_F(Nccl, RefusesBuffersThatDoNotSuitItsRanks) {
  const auto collective = open();
  std::vector<Span> swapped = buffers();
  std::swap(swapped[1], swapped[2]);
  EXPECT_THAT([&] { collective->all_gather(swapped); },
              ThrowsMessage<Error>(HasSubstr("GPU0 was given a foreign pointer")));
  swapped.pop_back();
  EXPECT_THAT([&] { collective->all_gather(swapped); }, ThrowsMessage<Error>(HasSubstr("2 buffers")));
  texts_[2] += "...";
  EXPECT_THAT([&] { collective->all_gather(buffers()); }, ThrowsMessage<Error>(HasSubstr("3 equal parts")));
}

}  // namespace
}  // namespace trivet::test
