// The machines here are folders laid out as Linux lays out sysfs and /dev.

#include "tools/doctor/drivers.h"

#include <set>

#include "base/file_test.h"
#include "base/os/files.h"
#include "base/os/output_file.h"

namespace trivet::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

const fs::path kCard = "sys/bus/pci/devices/0000:0a:00.0";

class Drivers : public FileTest {
 protected:
  void put(const fs::path& path, const std::string& text = "") {
    make_folder((folder_ / path).parent_path());
    write_file(folder_ / path, text);
  }

  void plug_in(const std::string& vendor, const std::string& model,
               const std::string& pci_class = "0x030000") {
    put(kCard / "class", pci_class + "\n");
    put(kCard / "vendor", vendor + "\n");
    put(kCard / "device", model + "\n");
  }

  void bind(const std::string& driver) {
    fs::remove(folder_ / kCard / "driver");
    fs::create_symlink("../../drivers/" + driver, folder_ / kCard / "driver");
  }

  std::string report() const {
    const Machine machine{folder_, [&](const fs::path& path) { return !denied_.contains(path.filename()); }};
    std::string text;
    for (const Finding& finding : examine_drivers(machine, offered_)) {
      if (finding.status == Finding::Status::Warning) text += "warning: ";
      text += finding.detail + " " + finding.remedy + "\n";
    }
    return text;
  }

  static auto warns(const std::string& problem, const std::string& remedy) {
    return AllOf(HasSubstr("warning: "), HasSubstr(problem), HasSubstr(remedy));
  }

  std::set<std::string> denied_;
  std::vector<DeviceInfo> offered_;
};

TEST_F(Drivers, ACardWhoseBackendDoesNotLoadIsNamedWithTheReason) {
  put("backends/libtrivet-hip.so", "not a library");
  DeviceRegistry registry(folder_ / "backends");
  const auto warnings = [&] { return explain_unused_gpus(Machine{folder_}, registry); };
  EXPECT_THAT(warnings(), testing::IsEmpty());
  plug_in("0x1002", "0x744c");
  EXPECT_THAT(warnings(), testing::ElementsAre(AllOf(HasSubstr("the AMD GPU at 0000:0a:00.0 is not used"),
                                                     HasSubstr("libtrivet-hip.so did not load"))));
  plug_in("0x8086", "0xe20b");
  EXPECT_THAT(warnings(), testing::ElementsAre(HasSubstr("SYCL: not built")));
}

TEST_F(Drivers, AnArcCardIsMendedStepByStep) {
  plug_in("0x8086", "0xe20b");
  EXPECT_THAT(report(), warns("Intel 8086:e20b, no kernel driver", "6.12"));
  bind("vfio-pci");
  EXPECT_THAT(report(), warns("virtual machine", "unbind"));
  bind("xe");
  put(kCard / "drm/card1/dev");
  EXPECT_THAT(report(), warns("no render node", "dmesg"));
  put(kCard / "drm/renderD129/dev");
  EXPECT_THAT(report(), warns("/dev/dri/renderD129 is missing", "--device /dev/dri"));
  put("dev/dri/renderD129");
  denied_ = {"renderD129"};
  EXPECT_THAT(report(), warns("may not open /dev/dri/renderD129", "usermod -aG render $USER"));
  denied_.clear();
  EXPECT_THAT(report(), warns("no user-space runtime", "libze-intel-gpu1"));
  put("usr/lib64/libze_intel_gpu.so.1");
  EXPECT_THAT(report(), warns("loader", "libze1"));
  put("usr/lib64/libze_loader.so.1");
  EXPECT_THAT(report(), AllOf(HasSubstr("are installed"), testing::Not(HasSubstr("warning"))));
  offered_ = {{.name = "SYCL0", .pci_address = "0000:0A:00.0"}};
  EXPECT_EQ(report(), "Intel 8086:e20b, driver xe: it is SYCL0 \n");
}

TEST_F(Drivers, AnNvidiaCardIsMendedStepByStep) {
  plug_in("0x10de", "0x2330", "0x030200");
  bind("nouveau");
  EXPECT_THAT(report(), warns("driver nouveau", "NVIDIA's driver"));
  bind("nvidia");
  put("dev/nvidiactl");
  EXPECT_THAT(report(), warns("/dev/nvidia-uvm is missing", "nvidia-modprobe"));
  put("dev/nvidia-uvm");
  denied_ = {"nvidiactl"};
  EXPECT_THAT(report(), warns("may not open /dev/nvidiactl", "group"));
  denied_.clear();
  EXPECT_THAT(report(), warns("libcuda.so.1", "--gpus all"));
  put("usr/lib/x86_64-linux-gnu/libcuda.so.1");
  EXPECT_THAT(report(), HasSubstr("are installed"));
}

TEST_F(Drivers, ASmallBarMattersOnAnArcCardAlone) {
  const auto mentions_bar = [&](const std::string& model, const std::string& last_address) {
    plug_in("0x8086", model);
    put(kCard / "resource",
        "0x00000000a0000000 0x00000000a0ffffff 0x0000000000140204\n0x0 0x0 0x0\n0x4000000000 " +
            last_address + " 0x14220c\n");
    return report().find("Resizable BAR is off: the host sees 256.0 MiB") != std::string::npos;
  };
  EXPECT_TRUE(mentions_bar("0x56a0", "0x400fffffff"));
  EXPECT_FALSE(mentions_bar("0x56a0", "0x43ffffffff"));
  EXPECT_FALSE(mentions_bar("0x7d55", "0x400fffffff"));
}

TEST_F(Drivers, WslHasItsOwnSteps) {
  put("proc/sys/kernel/osrelease", "6.6.87.2-microsoft-standard-WSL2\n");
  EXPECT_THAT(report(), warns("/dev/dxg is missing", "wsl --update"));
  put("dev/dxg");
  EXPECT_THAT(report(), warns("no user-space runtime", "in Windows"));
  put("usr/lib/wsl/lib/libcuda.so.1");
  EXPECT_THAT(report(), HasSubstr("no backend offers a GPU"));
  offered_ = {{.name = "CUDA0", .kind = DeviceKind::DiscreteGpu}};
  EXPECT_THAT(report(), HasSubstr("is offered"));
}

TEST_F(Drivers, OtherHardwareGivesNoWarning) {
  const std::string none = "no Intel, NVIDIA or AMD GPU is listed \n";
  EXPECT_EQ(report(), none);
  plug_in("0x8086", "0x1533", "0x020000");
  EXPECT_EQ(report(), none);
  plug_in("0x1a03", "0x2000");
  EXPECT_EQ(report(), none);
  plug_in("", "garbage", "");
  EXPECT_EQ(report(), none);
}

TEST_F(Drivers, AnAmdCardIsMendedStepByStep) {
  plug_in("0x1002", "0x66a1");
  EXPECT_THAT(report(), warns("AMD 1002:66a1, no kernel driver", "firmware"));
  bind("amdgpu");
  EXPECT_THAT(report(), warns("/dev/kfd is missing", "--device /dev/kfd"));
  put("dev/kfd");
  EXPECT_THAT(report(), warns("no user-space runtime", "ROCm"));
  put("opt/rocm/lib/libamdhip64.so");
  EXPECT_THAT(report(), AllOf(HasSubstr("are installed"), testing::Not(HasSubstr("warning"))));
}

}  // namespace
}  // namespace trivet::test
