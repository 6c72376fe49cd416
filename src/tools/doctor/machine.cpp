#include "tools/doctor/machine.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/os/environment.h"

namespace trivet {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> entries;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

uint32_t hex_number_in(const fs::path& path) {
  uint32_t number = 0;
  std::ifstream(path) >> std::hex >> number;
  return number;
}

/// The first six lines of `resource` are the BARs: their first address, their last, and flags.
uint64_t largest_bar(const fs::path& card) {
  std::ifstream file(card / "resource");
  uint64_t largest = 0;
  uint64_t first = 0;
  uint64_t last = 0;
  uint64_t flags = 0;
  for (int bar = 0; bar < 6 && file >> std::hex >> first >> last >> flags; ++bar) {
    if (last > first) largest = std::max(largest, last - first + 1);
  }
  return largest;
}

/// AMD's MI300 is no display controller but an accelerator. Other makers' accelerators are no GPUs.
bool is_card(const fs::path& device) {
  constexpr uint32_t kDisplay = 0x03;
  constexpr uint32_t kAccelerator = 0x12;
  const uint32_t kind = hex_number_in(device / "class") >> 16;
  return kind == kDisplay || (kind == kAccelerator && hex_number_in(device / "vendor") == kAmd);
}

std::string render_node(const fs::path& card) {
  for (const fs::path& node : entries_of(card / "drm")) {
    if (node.filename().string().starts_with("renderD")) return node.filename();
  }
  return "";
}

}  // namespace

bool Machine::has(const fs::path& path) const {
  std::error_code ignored;
  return fs::exists(root / path, ignored);
}

bool Machine::has_library(std::string_view name) const {
  std::istringstream folders(
      environment_variable("LD_LIBRARY_PATH").value_or("") +
      ":/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/lib64:/usr/lib:/usr/local/lib"
      ":/usr/lib/wsl/lib:/run/opengl-driver/lib");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (has(fs::path(folder).relative_path() / name)) return true;
  }
  return false;
}

std::string Machine::first_line(const fs::path& path) const {
  std::ifstream file(root / path);
  std::string line;
  std::getline(file, line);
  return line;
}

std::vector<std::string> Machine::bridges_above(std::string_view address) const {
  // The entry is a link to the device's place in the tree of buses.
  std::error_code ignored;
  std::vector<std::string> bridges;
  for (const fs::path& part : fs::read_symlink(root / kPciDevices / address, ignored).parent_path()) {
    if (has(kPciDevices / part / "class")) bridges.push_back(part);
  }
  return bridges;
}

std::vector<Card> Machine::cards() const {
  std::vector<Card> found;
  for (const fs::path& device : entries_of(root / kPciDevices)) {
    if (!is_card(device)) continue;
    std::error_code ignored;
    found.push_back({.address = device.filename(),
                     .vendor = hex_number_in(device / "vendor"),
                     .model = hex_number_in(device / "device"),
                     .driver = fs::read_symlink(device / "driver", ignored).filename(),
                     .render_node = render_node(device),
                     .largest_bar = largest_bar(device)});
  }
  return found;
}

std::string Machine::kernel_release() const {
  std::string release = "unknown";
  std::ifstream(root / "proc/sys/kernel/osrelease") >> release;
  return release;
}

std::string Machine::distribution() const {
  constexpr std::string_view kKey = "PRETTY_NAME=";
  std::ifstream file(root / "etc/os-release");
  for (std::string line; std::getline(file, line);) {
    std::erase(line, '"');
    if (line.starts_with(kKey)) return line.substr(kKey.size());
  }
  return "unknown";
}

bool Machine::is_wsl() const {
  const std::string release = kernel_release();
  return has("dev/dxg") || release.find("microsoft") != std::string::npos ||
         release.find("Microsoft") != std::string::npos;
}

}  // namespace trivet
