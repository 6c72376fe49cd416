// What the doctor says of GPUs that are no plain card in a plain slot.

#include "base/file_test.h"
#include "base/os/files.h"
#include "base/os/output_file.h"
#include "tools/doctor/bus.h"
#include "tools/doctor/drivers.h"

namespace trivet::test {
namespace {

class Topologies : public FileTest {
 protected:
  struct Part {
    std::string address;
    std::string vendor;
    std::string lanes;
    std::string pci_class = "0x060400";
  };

  void add_file(const std::filesystem::path& path, const std::string& text = "") {
    make_folder((folder_ / path).parent_path());
    write_file(folder_ / path, text + "\n");
  }

  /// Each part hangs on the one before it. Returns the device that the last one is.
  DeviceInfo add_chain(const std::vector<Part>& parts) {
    std::filesystem::path place = "devices/pci0000:00";
    make_folder(folder_ / kPciDevices);
    for (const Part& part : parts) {
      place /= part.address;
      std::filesystem::create_symlink("../../.." / place, folder_ / kPciDevices / part.address);
      add_file("sys" / place / "vendor", part.vendor);
      add_file("sys" / place / "current_link_width", part.lanes);
      add_file("sys" / place / "class", part.pci_class);
    }
    return {.name = "GPU", .pci_address = parts.back().address};
  }

  DeviceInfo add_integrated() { return add_chain({{"0000:00:02.0", "0x8086", "0", "0x030000"}}); }

  static auto is_finding(Finding::Status status, const std::string& text) {
    return testing::AllOf(testing::Field(&Finding::status, status),
                          testing::Field(&Finding::detail, testing::HasSubstr(text)));
  }
};

TEST_F(Topologies, NeitherAnIntegratedGpuNorAnArcsOwnSwitchIsANarrowLink) {
  const DeviceInfo arc = add_chain({{"0000:00:01.0", "0x8086", "8"},
                                    {"0000:01:00.0", "0x8086", "8"},
                                    {"0000:02:01.0", "0x8086", "1"},
                                    {"0000:03:00.0", "0x8086", "1", "0x030000"}});
  const Findings findings = examine_bus({folder_}, std::vector{arc, add_integrated()});
  EXPECT_THAT(findings, testing::Each(is_finding(Finding::Status::Fact, "")));
  EXPECT_THAT(findings.front(), is_finding(Finding::Status::Fact, "; x8 at"));
}

TEST_F(Topologies, ANarrowSlotBehindTheChipsetIsFound) {
  const DeviceInfo card = add_chain({{"0000:00:01.2", "0x1022", "4"},
                                     {"0000:01:00.2", "0x1022", "4"},
                                     {"0000:02:04.0", "0x1022", "1"},
                                     {"0000:05:00.0", "0x10de", "1", "0x030000"}});
  EXPECT_THAT(examine_bus({folder_}, std::vector{card, add_integrated()}).front(),
              is_finding(Finding::Status::Warning, "; x1 at"));
}

TEST_F(Topologies, AnAmdAcceleratorIsACardAndAnIntelOneIsNot) {
  add_chain({{"0000:00:0b.0", "0x8086", "0", "0x120000"}});
  const auto card = kPciDevices / add_chain({{"0000:0c:00.0", "0x1002", "16", "0x120000"}}).pci_address;
  std::filesystem::create_symlink("../../drivers/amdgpu", folder_ / card / "driver");
  add_file(card / "drm/renderD128/dev");
  add_file("dev/kfd");
  EXPECT_THAT(examine_drivers({folder_}, {}),
              testing::ElementsAre(is_finding(Finding::Status::Warning, "/dev/dri/renderD128 is missing")));
  add_file("dev/dri/renderD128");
  add_file("usr/lib/x86_64-linux-gnu/libamdhip64.so.5");
  EXPECT_THAT(examine_drivers({folder_}, {}),
              testing::ElementsAre(is_finding(Finding::Status::Fact, "are installed")));
}

}  // namespace
}  // namespace trivet::test
