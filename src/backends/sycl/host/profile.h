// How a device is driven: kernels by its capabilities, and defaults by its generation.
#pragma once

#include <optional>

#include "backends/sycl/host/facts.h"
#include "kernels/thread.h"

namespace trivet::sycl_backend {

/// The kind of unified shared memory behind MemoryKind::Device.
enum class Usm : uint8_t { Device, Shared, Host };

/// Which vendors' instructions SYCL's CPU device emulates in plain code. With None, it is given the kernels
/// with Intel's real instructions, which it fails to compile.
enum class StandIns : uint8_t { None, Intel, IntelAndAmd };

struct Overrides {
  std::optional<int> width;
  std::optional<Usm> memory;
  StandIns stand_ins = StandIns::Intel;

  /// The widths that the build has kernels for.
  std::vector<int> built_widths{8, 16, 32, 64};

  /// From TRIVET_SYCL_WIDTH, TRIVET_SYCL_MEMORY and TRIVET_SYCL_STAND_INS, and from the build's options.
  static Overrides from_environment();
};

/// Whether a device has a kernel variant.
enum class Offer : uint8_t { None, StandIn, Optional, Preferred };

struct Profile {
  std::string architecture;
  /// The sub-group width to write for: 8, 16, 32 or 64.
  int width = 16;
  Offer dp4a = Offer::None;
  Offer xmx = Offer::None;
  bool amd_stand_ins = false;
  Usm memory = Usm::Device;
  uint64_t max_allocation = 0;
  int resident_groups = 1;
  size_t local_bytes = 0;
  kernels::Cores cores;
};

/// The widths that have kernels and that the device runs, narrowest first.
std::vector<int> usable_widths(const DeviceFacts& device);

/// For a device with a usable width. Throws if it cannot do what `overrides` asks.
Profile profile_of(const DeviceFacts& device, const Overrides& overrides = {});

}  // namespace trivet::sycl_backend
