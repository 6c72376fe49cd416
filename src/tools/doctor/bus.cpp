#include "tools/doctor/bus.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

namespace trivet {
namespace {

using enum Finding::Status;

/// A card that one of the devices is.
struct Seat {
  const Machine* machine;
  std::string name;
  std::string address;
  std::vector<std::string> bridges;

  std::string read(std::string_view file) const { return read(address, file); }
  std::string read(std::string_view device, std::string_view file) const {
    return machine->first_line(kPciDevices / device / file);
  }
  long lanes_of(std::string_view port) const {
    return std::strtol(read(port, "current_link_width").c_str(), nullptr, 10);
  }
};

/// The port with the narrowest link on the way to the processor, or empty if none has a link, as for an
/// integrated GPU.
std::string narrowest_port(const Seat& seat) {
  std::vector<std::string> ports = seat.bridges;
  if (ports.empty()) ports.push_back(seat.address);
  // Many cards have a switch of their own, whose inner link says nothing: an Arc's is given as x1.
  if (ports.size() > 1 && seat.read(ports.back(), "vendor") == seat.read("vendor")) ports.pop_back();
  const auto lanes = [&](const std::string& port) { return seat.lanes_of(port); };
  std::erase_if(ports, [&](const std::string& port) { return lanes(port) == 0; });
  return ports.empty() ? "" : *std::ranges::min_element(ports, {}, lanes);
}

Finding describe_path(const Seat& seat, bool has_company) {
  std::string path;
  for (const std::string& bridge : seat.bridges) path += bridge + " > ";
  Finding finding{Fact, seat.name, path + seat.address};
  const std::string port = narrowest_port(seat);
  if (port.empty()) return finding;
  const long lanes = seat.lanes_of(port);
  finding.detail += fmt::format("; x{} at {} now, of x{} at {}", lanes, seat.read(port, "current_link_speed"),
                                seat.read(port, "max_link_width"), seat.read(port, "max_link_speed"));
  if (has_company && lanes < 4) {
    finding.status = Warning;
    finding.remedy =
        "so few lanes suit -sm layer, but slow -sm row and --n-cpu-moe; use a wider slot, without a riser";
  }
  return finding;
}

Finding describe_iommu(const Seat& seat, bool has_company) {
  const std::string subject = seat.name + " IOMMU";
  const std::string type = seat.read("iommu_group/type");
  if (type.empty()) return {Fact, subject, "off"};
  if (type == "identity") return {Fact, subject, "passes addresses through"};
  if (!has_company) return {Fact, subject, "translates addresses"};
  return {Warning, subject, "translates addresses, which on some boards damages copies between cards",
          "if a link fails below, boot with iommu=pt, or use --no-peer-copy"};
}

Finding describe_amd_power(const Seat& seat, const std::string& level, bool has_company) {
  Finding finding{
      Fact, seat.name + " power",
      fmt::format("performance level '{}', runtime power control '{}'", level, seat.read("power/control"))};
  if (has_company && level != "high" && level != "profile_peak") {
    finding.status = Warning;
    finding.detail += "; its clocks drop while it waits for the other cards";
    finding.remedy = fmt::format(
        "if it fails the repeatability test, run as root: echo high > /{}/power_dpm_force_performance_level",
        (kPciDevices / seat.address).string());
  }
  return finding;
}

Finding describe_pair(const Seat& first, const Seat& second) {
  const auto parting = std::ranges::mismatch(first.bridges, second.bridges).in1;
  return {Fact, fmt::format("{} and {}", first.name, second.name),
          parting == first.bridges.begin() ? "meet at the processor"
                                           : "meet at the bridge " + *std::prev(parting)};
}

}  // namespace

Findings examine_bus(const Machine& machine, std::span<const DeviceInfo> devices) {
  std::vector<Seat> seats;
  for (const DeviceInfo& device : devices) {
    const std::string& address = device.pci_address;
    const bool is_new = std::ranges::count(seats, address, &Seat::address) == 0;
    if (!address.empty() && is_new && machine.has(kPciDevices / address)) {
      seats.push_back({&machine, device.name, address, machine.bridges_above(address)});
    }
  }
  Findings findings;
  const bool has_company = seats.size() > 1;
  for (const Seat& seat : seats) {
    findings.push_back(describe_path(seat, has_company));
    findings.push_back(describe_iommu(seat, has_company));
    if (const std::string level = seat.read("power_dpm_force_performance_level"); !level.empty()) {
      findings.push_back(describe_amd_power(seat, level, has_company));
    }
  }
  for (size_t first = 0; first < seats.size(); ++first) {
    for (size_t second = first + 1; second < seats.size(); ++second)
      findings.push_back(describe_pair(seats[first], seats[second]));
  }
  return findings;
}

}  // namespace trivet
