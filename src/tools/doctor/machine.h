#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/access.h"

namespace trivet {

inline constexpr uint32_t kIntel = 0x8086;
inline constexpr uint32_t kNvidia = 0x10DE;
inline constexpr uint32_t kAmd = 0x1002;

/// A GPU on the PCI bus.
struct Card {
  std::string address;  ///< "0000:03:00.0"
  uint32_t vendor = 0;
  uint32_t model = 0;
  std::string driver;        ///< the kernel's, or empty
  std::string render_node;   ///< "renderD128", or empty
  uint64_t largest_bar = 0;  ///< the largest window onto its memory, or 0 if that is unknown
};

inline const std::filesystem::path kPciDevices = "sys/bus/pci/devices";

/// Reads a machine's files, and changes none. What cannot be read counts as absent.
struct Machine {
  /// The folder that holds `sys`, `dev`, `proc`, `etc` and `usr`. Other paths are relative to it.
  std::filesystem::path root = "/";
  std::function<bool(const std::filesystem::path&)> has_access = may_read_and_write;

  bool has(const std::filesystem::path& path) const;
  bool may_use(const std::filesystem::path& path) const { return has_access(root / path); }
  /// Looks in LD_LIBRARY_PATH and in the usual folders.
  bool has_library(std::string_view name) const;

  /// Empty if there is no such file.
  std::string first_line(const std::filesystem::path& path) const;
  /// The addresses of the PCI bridges above a device, from the root port down.
  std::vector<std::string> bridges_above(std::string_view address) const;

  std::vector<Card> cards() const;
  std::string kernel_release() const;
  std::string distribution() const;
  bool is_wsl() const;
};

}  // namespace trivet
