// The machines here are folders laid out as Linux lays out sysfs.

#include "tools/doctor/bus.h"

#include "base/file_test.h"
#include "base/os/files.h"
#include "base/os/output_file.h"

namespace trivet::test {
namespace {

class Bus : public FileTest {
 protected:
  /// `path` leads from the root complex to a device, which gets these files.
  void plug_in(const std::filesystem::path& path,
               const std::vector<std::pair<std::string, std::string>>& files) {
    const std::filesystem::path place = "devices/pci0000:00" / path;
    make_folder(folder_ / kPciDevices);
    std::filesystem::create_symlink("../../.." / place, folder_ / kPciDevices / path.filename());
    for (const auto& [name, text] : files) {
      make_folder((folder_ / "sys" / place / name).parent_path());
      write_file(folder_ / "sys" / place / name, text + "\n");
    }
  }

  void SetUp() override {
    FileTest::SetUp();
    plug_in("0000:00:01.1", {{"class", "0x060400"},
                             {"current_link_width", "1"},
                             {"max_link_width", "16"},
                             {"current_link_speed", "8.0 GT/s PCIe"},
                             {"max_link_speed", "16.0 GT/s PCIe"}});
    plug_in("0000:00:01.1/0000:01:00.0", {{"class", "0x060400"}});
    plug_in("0000:00:01.1/0000:01:00.0/0000:03:00.0", {{"iommu_group/type", "DMA-FQ"},
                                                       {"power_dpm_force_performance_level", "auto"},
                                                       {"power/control", "auto"}});
    plug_in("0000:00:01.1/0000:01:00.0/0000:04:00.0",
            {{"iommu_group/type", "identity"}, {"power_dpm_force_performance_level", "high"}});
  }

  std::string report(const std::vector<DeviceInfo>& devices) const {
    std::string text;
    for (const Finding& finding : examine_bus({folder_}, devices)) {
      if (finding.status == Finding::Status::Warning) text += "warning: ";
      text += finding.subject + ": " + finding.detail + " " + finding.remedy + "\n";
    }
    return text;
  }

  const DeviceInfo first_{.name = "ROCm0", .pci_address = "0000:03:00.0"};
  const DeviceInfo second_{.name = "ROCm1", .pci_address = "0000:04:00.0"};
};

TEST_F(Bus, NamesWhatPutsSeveralCardsAtRiskWithItsRemedy) {
  const std::string text = report({first_, second_});
  for (const char* part :
       {"warning: ROCm0: 0000:00:01.1 > 0000:01:00.0 > 0000:03:00.0; x1 at 8.0 GT/s PCIe now, of x16",
        "warning: ROCm0 IOMMU: translates", "iommu=pt", "\nROCm1 IOMMU: passes addresses through",
        "warning: ROCm0 power: performance level 'auto'",
        "echo high > /sys/bus/pci/devices/0000:03:00.0/power_dpm_force_performance_level", "\nROCm1 power",
        "ROCm0 and ROCm1: meet at the bridge 0000:01:00.0"}) {
    EXPECT_THAT(text, testing::HasSubstr(part));
  }
  EXPECT_EQ(read_file(folder_ / kPciDevices / "0000:03:00.0/power_dpm_force_performance_level"), "auto\n");
}

TEST_F(Bus, OneCardGetsNoWarningEvenAsVirtualDevices) {
  const std::string text =
      report({first_, {.name = "ROCm1", .pci_address = first_.pci_address}, {.name = "CPU"}});
  EXPECT_THAT(text, testing::HasSubstr("ROCm0 IOMMU: translates"));
  EXPECT_THAT(text, testing::Not(testing::ContainsRegex("warning|ROCm1|CPU")));
}

}  // namespace
}  // namespace trivet::test
