#include "backends/sycl/host/generation.h"

#include <gtest/gtest.h>

#include "sycl/gpus.h"

namespace trivet::sycl_backend {
namespace {

std::string_view name_of(const DeviceFacts& device) {
  const Generation* generation = find_generation(device);
  return generation != nullptr ? generation->name : "none";
}

struct Sample {
  std::string_view name;
  uint64_t architecture;  ///< from oneAPI's device_architecture.def
  std::string version;
  uint32_t pci_id;
  int matrix_width;
};

TEST(Generation, EachSourceAloneGivesTheSameAnswer) {
  const std::vector<Sample> samples{{"xe-lp", 0x300000000, "12.0.0", 0x9A49, 0},
                                    {"xe-lp", 0x302800000, "12.10.0", 0x4905, 0},
                                    {"alchemist", 0x30DC00800, "12.55.8", 0x56A0, 8},
                                    {"alchemist", 0x30E400000, "12.57.0", 0x5696, 8},
                                    {"ponte-vecchio", 0x30F000700, "12.60.7", 0x0BD5, 16},
                                    {"ponte-vecchio-vg", 0x30F400700, "12.61.7", 0x0BD4, 0},
                                    {"meteor-lake", 0x311800400, "12.70.4", 0x7D67, 0},
                                    {"meteor-lake", 0x311C00400, "12.71.4", 0x7D55, 0},
                                    {"arrow-lake-h", 0x312800400, "12.74.4", 0x7D51, 8},
                                    {"battlemage", 0x500400400, "20.1.4", 0xE20B, 16},
                                    {"battlemage", 0x500800000, "20.2.0", 0xE223, 16},
                                    {"lunar-lake", 0x501000400, "20.4.4", 0x64A0, 16},
                                    {"panther-lake", 0x780000400, "30.0.4", 0xB080, 16},
                                    {"panther-lake", 0x780C00000, "30.3.0", 0xFD80, 16}};
  constexpr DeviceKind kGpu = DeviceKind::DiscreteGpu;
  for (const Sample& sample : samples) {
    SCOPED_TRACE(sample.version);
    EXPECT_EQ(name_of({.kind = kGpu, .architecture = sample.architecture}), sample.name);
    EXPECT_EQ(name_of({.kind = kGpu, .version = sample.version}), sample.name);
    ASSERT_EQ(name_of({.kind = kGpu, .pci_id = sample.pci_id}), sample.name);
    EXPECT_EQ(find_generation({.kind = kGpu, .pci_id = sample.pci_id})->matrix_width, sample.matrix_width);
  }
}

TEST(Generation, ArchitectureComesBeforeIpVersionAndThatBeforePciId) {
  DeviceFacts device = a770();
  device.version = "20.4.4";
  device.architecture = 0x500400400;
  EXPECT_EQ(name_of(device), "battlemage");
  device.architecture = 0x9900000000000000;  // the runtime's "unknown"
  EXPECT_EQ(name_of(device), "lunar-lake");
  for (const char* version : {"1.3", "OpenCL 3.0 NEO", "", "12."}) {
    device.version = version;
    EXPECT_EQ(name_of(device), "alchemist") << version;
  }
}

TEST(Generation, OtherDevicesHaveNone) {
  EXPECT_EQ(name_of({.kind = DeviceKind::DiscreteGpu, .version = "45.0.0", .pci_id = 0x1234}), "none");
  EXPECT_EQ(name_of({.kind = DeviceKind::DiscreteGpu, .vendor = 0x1002, .pci_id = 0x56A0}), "none");
  EXPECT_EQ(name_of({.pci_id = 0x56A0}), "none");
}

TEST(Generation, BandwidthIsKnownForCardsOnly) {
  EXPECT_EQ(peak_bandwidth(b580()), 456e9);
  EXPECT_EQ(peak_bandwidth(meteor_lake()), 0);
}

}  // namespace
}  // namespace trivet::sycl_backend
