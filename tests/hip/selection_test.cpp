#include "backends/hip/host/selection.h"

#include <unistd.h>

#include <fstream>

#include "base/file_test.h"

namespace trivet::hip {
namespace {

using testing::HasSubstr;

TEST(AmdArchitecture, HasNoFeatures) {
  EXPECT_EQ(architecture_of("gfx906:sramecc+:xnack-"), "gfx906");
  EXPECT_EQ(architecture_of("gfx1100"), "gfx1100");
}

TEST(AmdArchitecture, IsBuiltOnlyUnderItsWholeName) {
  for (const char* built : {"gfx906", "gfx90a", "gfx1030"})
    EXPECT_TRUE(is_among(built, "gfx906,gfx90a,gfx1030"));
  for (const char* other : {"gfx90", "gfx103", "gfx1031", ""})
    EXPECT_FALSE(is_among(other, "gfx906,gfx1030"));
}

TEST(AmdArchitecture, NamesItsMatrixUnits) {
  for (const char* rdna3 : {"gfx1100", "gfx1103", "gfx1151"}) EXPECT_EQ(matrix_unit_of(rdna3), "wmma3");
  EXPECT_EQ(matrix_unit_of("gfx1201"), "wmma4");
  for (const char* cdna : {"gfx908", "gfx90a", "gfx942"}) EXPECT_EQ(matrix_unit_of(cdna), "mfma");
  for (const char* other : {"gfx906", "gfx90c", "gfx1030", "gfx1250"}) EXPECT_EQ(matrix_unit_of(other), "");
}

TEST(AmdArchitecture, TellsARyzensGpuFromACard) {
  for (const char* ryzen : {"gfx90c", "gfx1036", "gfx1103", "gfx1151"}) EXPECT_TRUE(is_integrated(ryzen));
  for (const char* card : {"gfx906", "gfx1030", "gfx1034", "gfx1102"}) EXPECT_FALSE(is_integrated(card));
}

using AmdMemory = FileTest;

TEST_F(AmdMemory, IsACarveOutUnlessThereIsMoreThanTheFirmwareSetAside) {
  constexpr uint64_t kSetAside = uint64_t{96} << 30;
  const char* const address = "0000:c5:00.0";
  EXPECT_FALSE(has_carve_out(folder_, address, kSetAside));
  const std::filesystem::path device = folder_ / "sys/bus/pci/devices" / address;
  std::filesystem::create_directories(device);
  std::ofstream(device / "mem_info_vram_total") << kSetAside << "\n";
  EXPECT_TRUE(has_carve_out(folder_, address, kSetAside));
  EXPECT_FALSE(has_carve_out(folder_, address, kSetAside + 1));
}

class NoAmdCard : public FileTest {
 protected:
  void add_node(std::filesystem::perms permissions) {
    std::filesystem::create_directory(folder_ / "dev");
    std::ofstream(folder_ / "dev/kfd").close();
    std::filesystem::permissions(folder_ / "dev/kfd", permissions);
  }

  std::string reason() const { return explain_absence(folder_, "hipErrorNoDevice"); }
};

TEST_F(NoAmdCard, AMissingDriverIsNamed) { EXPECT_THAT(reason(), HasSubstr("/dev/kfd is missing")); }

TEST_F(NoAmdCard, AMissingGroupIsNamed) {
  if (geteuid() == 0) GTEST_SKIP() << "root may open every file";
  add_node(std::filesystem::perms::none);
  EXPECT_THAT(reason(), HasSubstr("usermod -aG render"));
}

TEST_F(NoAmdCard, AVariableThatHidesCardsIsNamed) {
  add_node(std::filesystem::perms::owner_all);
  for (const char* name : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"})
    unsetenv(name);
  EXPECT_THAT(reason(), HasSubstr("(hipErrorNoDevice); check that rocminfo"));
  setenv("HIP_VISIBLE_DEVICES", "5", 1);
  EXPECT_THAT(reason(), HasSubstr("HIP_VISIBLE_DEVICES is '5'"));
  unsetenv("HIP_VISIBLE_DEVICES");
}

}  // namespace
}  // namespace trivet::hip
