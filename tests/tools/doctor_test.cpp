#include "tools/doctor/doctor.h"

#include <gmock/gmock.h>

#include <cstring>

#include "base/os/environment.h"
#include "fixtures/variant_device.h"
#include "tools/doctor/facts.h"
#include "tools/doctor/kernels.h"
#include "tools/doctor/memory.h"

namespace trivet::test {
namespace {

using enum Finding::Status;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr uint64_t kMiB = 1 << 20;

class Doctor : public testing::Test {
 protected:
  void examine(const KernelNeeds& needs) {
    examine_device(device_, needs, kMiB, [&](std::string_view section, const Finding& finding) {
      lines_[finding.status].push_back(std::string(section) + ", " + finding.subject + ": " + finding.detail);
    });
  }

  VariantDevice device_;
  std::map<Finding::Status, std::vector<std::string>> lines_;
};

TEST_F(Doctor, NamesEachWrongKernelAndFormatAndGoesOn) {
  device_.flaws = {{"stand-in", {.type = TensorType::Q5_0}}, {"flash", {Flaw::Kind::Throws}}};
  using enum TensorType;
  examine({{F32, F16, BF16, Q8_0, Q4_0, Q5_0, Q4_K, Q5_K, Q6_K}, {{.size = 32}}});
  EXPECT_THAT(lines_[Failed],
              ElementsAre(StartsWith("Kernels, prompt matmul 'stand-in': gives wrong results for Q5_0"),
                          StartsWith("Kernels, prompt attention 'flash': does not run for head 32 F16/F16")));
  EXPECT_THAT(lines_[Passed],
              Contains("Kernels, prompt matmul 'stand-in': F32, F16, BF16, Q8_0, Q4_0, Q4_K, Q5_K, Q6_K"));
  EXPECT_THAT(lines_[Passed], Contains("Memory, patterns: 1.0 MiB read back as written"));
  EXPECT_THAT(lines_[Fact], Contains(StartsWith("Bandwidth, host to device: ")));
}

TEST_F(Doctor, FindsAWrongPortableKernel) {
  device_.flaws["portable"] = {.type = TensorType::Q8_0};
  examine({{TensorType::Q8_0}, {}});
  EXPECT_THAT(lines_[Failed],
              ElementsAre(StartsWith("Kernels, decode matvec: "), StartsWith("Kernels, prompt matmul: ")));
}

TEST_F(Doctor, ACheckThatCannotRunFails) {
  device_.is_full = true;
  examine(every_need());
  EXPECT_THAT(lines_[Failed],
              ElementsAre(StartsWith("Kernels, not checked"), StartsWith("Memory, not checked"),
                          StartsWith("Bandwidth, not checked")));
}

TEST_F(Doctor, FindsABitThatIsStuckEitherWay) {
  for (const bool at_one : {false, true}) {
    device_.after_write = [at_one](const Span& span) {
      uint64_t& word = span.as<uint64_t>()[1000];
      word = at_one ? word | 0x20 : word & ~uint64_t{0x20};
    };
    const Finding finding = test_memory(device_, kMiB);
    EXPECT_EQ(finding.status, Failed);
    EXPECT_THAT(finding.detail,
                HasSubstr(": 1, the first at byte 8000; the bits that differed: 0x0000000000000020"));
  }
}

TEST_F(Doctor, FindsTwoAllocationsThatShareTheirCells) {
  device_.description.max_allocation = kMiB;
  std::byte* first = nullptr;
  device_.after_write = [&](const Span& span) {
    if (first == nullptr) first = span.data;
    std::memmove(first, span.data, span.size);
  };
  const Finding finding = test_memory(device_, 2 * kMiB);
  EXPECT_EQ(finding.status, Failed);
  EXPECT_THAT(finding.detail, HasSubstr("in 2.0 MiB: 262144, the first at byte 0"));
}

TEST_F(Doctor, TestingAllMemoryLeavesATenthFree) {
  device_.description.memory = 20 * kMiB;
  EXPECT_EQ(test_memory(device_, UINT64_MAX).detail, "18.0 MiB read back as written");
}

TEST(PrivatePaths, AreHidden) {
  EXPECT_EQ(without_private_paths("(" + (program_folder() / "backends/a.so").string() + " is missing)"),
            "(<trivet>/backends/a.so is missing)");
  EXPECT_EQ(without_private_paths("/home/ada/lib/a.so: needs /usr/lib/b.so, in /home/bob"),
            "~/lib/a.so: needs /usr/lib/b.so, in ~");
}

}  // namespace
}  // namespace trivet::test
