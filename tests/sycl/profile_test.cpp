#include "backends/sycl/host/profile.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "sycl/gpus.h"

namespace trivet::sycl_backend {
namespace {

TEST(Profile, TakesTheNarrowestWidthThatADeviceHas) {
  const std::vector<std::pair<std::vector<size_t>, int>> cases{
      {{8, 16, 32}, 8}, {{32, 16}, 16}, {{32}, 32}, {{64}, 64}, {{8, 32}, 32}};
  for (const auto& [widths, expected] : cases) {
    const Profile profile = profile_of(gpu(DeviceKind::DiscreteGpu, 0, widths));
    EXPECT_EQ(profile.width, expected);
    EXPECT_EQ(profile.dp4a, expected <= 16 ? Offer::Preferred : Offer::None);
  }
}

TEST(Profile, BattlemageIsNotDrivenAsAlchemist) {
  const Profile alchemist = profile_of(a770());
  EXPECT_EQ(alchemist.architecture, "alchemist");
  EXPECT_EQ(alchemist.width, 8);
  EXPECT_EQ(alchemist.xmx, Offer::Preferred);
  EXPECT_LT(alchemist.max_allocation, 4 * kGiB);

  const Profile battlemage = profile_of(b580());
  EXPECT_EQ(battlemage.architecture, "battlemage");
  EXPECT_EQ(battlemage.width, 16);
  EXPECT_EQ(battlemage.xmx, Offer::Preferred);
  EXPECT_LT(battlemage.max_allocation, 4 * kGiB);
}

TEST(Profile, MatrixUnitsAreUsedOnlyWhereTheyExistAndAtTheirWidth) {
  EXPECT_EQ(profile_of(meteor_lake()).xmx, Offer::None);
  DeviceFacts alchemist = a770();
  alchemist.has_matrix_units = true;
  EXPECT_EQ(profile_of(alchemist, {.width = 16}).xmx, Offer::None);

  DeviceFacts future = gpu(DeviceKind::DiscreteGpu, 0x1234, {16, 32});
  EXPECT_EQ(profile_of(future).xmx, Offer::None);
  future.has_matrix_units = true;
  EXPECT_EQ(profile_of(future).xmx, Offer::Preferred);
  future.vendor = 0x1002;
  EXPECT_EQ(profile_of(future).xmx, Offer::None);
  EXPECT_EQ(profile_of(future).dp4a, Offer::None);
}

TEST(Profile, WorkGroupsAreSizedByTheGenerationsCores) {
  DeviceFacts alchemist = a770();
  alchemist.compute_units = 512;
  EXPECT_THAT(profile_of(alchemist).cores, testing::FieldsAre(32, 128 * 8, 64 * 8, 128 << 10));
  DeviceFacts battlemage = b580();
  EXPECT_THAT(profile_of(battlemage).cores, testing::FieldsAre(20, 64 * 16, 64 * 16, 128 << 10));
  battlemage.largest_group = 512;
  EXPECT_EQ(profile_of(battlemage).cores.largest_group, 512);
}

TEST(Profile, NvidiasCardsTakeWholeWarpsUnlessAskedForParts) {
  DeviceFacts card = gpu(DeviceKind::DiscreteGpu, 0, {32});
  card.vendor = kNvidiaVendor;
  EXPECT_EQ(profile_of(card).width, 32);
  EXPECT_EQ(profile_of(card).cores.count, card.compute_units);
  EXPECT_EQ(profile_of(card, {.width = 8}).dp4a, Offer::Preferred);
}

TEST(Profile, IntegratedGpusUseTheHostsMemory) {
  EXPECT_EQ(profile_of(b580()).memory, Usm::Device);
  DeviceFacts integrated = meteor_lake();
  EXPECT_EQ(profile_of(integrated).memory, Usm::Shared);
  integrated.has_shared_usm = false;
  EXPECT_EQ(profile_of(integrated).memory, Usm::Host);
  EXPECT_THROW(profile_of(integrated, {.memory = Usm::Shared}), Error);
}

TEST(Profile, TheProcessorGetsStandIns) {
  const Profile profile = profile_of(processor());
  EXPECT_EQ(profile.width, 16);
  EXPECT_EQ(profile.dp4a, Offer::StandIn);
  EXPECT_EQ(profile.xmx, Offer::StandIn);
}

TEST(Profile, OnlyWidthsThatWereBuiltAreChosen) {
  EXPECT_EQ(profile_of(a770(), {.built_widths = {16, 64}}).width, 16);
  EXPECT_EQ(profile_of(processor(), {.built_widths = {64}}).width, 64);
  const auto names_the_option =
      testing::ThrowsMessage<Error>(testing::HasSubstr("add that to TRIVET_SYCL_WIDTHS"));
  EXPECT_THAT([] { profile_of(b580(), {.built_widths = {64}}); }, names_the_option);
  EXPECT_THAT([] { profile_of(processor(), {.width = 32, .built_widths = {16, 64}}); }, names_the_option);
}

TEST(Profile, AWidthThatTheDeviceLacksIsRefused) { EXPECT_THROW(profile_of(b580(), {.width = 8}), Error); }

}  // namespace
}  // namespace trivet::sycl_backend
