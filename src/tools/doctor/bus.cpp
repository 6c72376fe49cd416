#include "tools/doctor/bus.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

namespace trivet {
namespace {

using enum Finding::Status;

/// The PCI card behind a device.
struct PciCard {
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
std::string narrowest_port(const PciCard& card) {
  std::vector<std::string> ports = card.bridges;
  if (ports.empty()) ports.push_back(card.address);
  // Many cards have a switch of their own, whose inner link says nothing: an Arc's is given as x1.
  if (ports.size() > 1 && card.read(ports.back(), "vendor") == card.read("vendor")) ports.pop_back();
  const auto lanes = [&](const std::string& port) { return card.lanes_of(port); };
  std::erase_if(ports, [&](const std::string& port) { return lanes(port) == 0; });
  return ports.empty() ? "" : *std::ranges::min_element(ports, {}, lanes);
}

Finding describe_path(const PciCard& card, bool has_several_cards) {
  std::string path;
  for (const std::string& bridge : card.bridges) path += bridge + " > ";
  Finding finding{Fact, card.name, path + card.address};
  const std::string port = narrowest_port(card);
  if (port.empty()) return finding;
  const long lanes = card.lanes_of(port);
  finding.detail += fmt::format("; x{} at {} now, of x{} at {}", lanes, card.read(port, "current_link_speed"),
                                card.read(port, "max_link_width"), card.read(port, "max_link_speed"));
  if (has_several_cards && lanes < 4) {
    finding.status = Warning;
    finding.remedy =
        "so few lanes suit -sm layer, but slow -sm row and --n-cpu-moe; use a wider slot, without a riser";
  }
  return finding;
}

Finding describe_iommu(const PciCard& card, bool has_several_cards) {
  const std::string subject = card.name + " IOMMU";
  const std::string type = card.read("iommu_group/type");
  if (type.empty()) return {Fact, subject, "off"};
  if (type == "identity") return {Fact, subject, "passes addresses through"};
  if (!has_several_cards) return {Fact, subject, "translates addresses"};
  return {Warning, subject, "translates addresses, which on some boards damages copies between cards",
          "if a link fails below, boot with iommu=pt, or use --no-peer-copy"};
}

Finding describe_amd_power(const PciCard& card, const std::string& level, bool has_several_cards) {
  Finding finding{
      Fact, card.name + " power",
      fmt::format("performance level '{}', runtime power control '{}'", level, card.read("power/control"))};
  if (has_several_cards && level != "high" && level != "profile_peak") {
    finding.status = Warning;
    finding.detail += "; its clocks drop while it waits for the other cards";
    finding.remedy = fmt::format(
        "if it fails the repeatability test, run as root: echo high > /{}/power_dpm_force_performance_level",
        (kPciDevices / card.address).string());
  }
  return finding;
}

Finding describe_pair(const PciCard& first, const PciCard& second) {
  const auto parting = std::ranges::mismatch(first.bridges, second.bridges).in1;
  return {Fact, fmt::format("{} and {}", first.name, second.name),
          parting == first.bridges.begin() ? "meet at the processor"
                                           : "meet at the bridge " + *std::prev(parting)};
}

}  // namespace

Findings examine_bus(const Machine& machine, std::span<const DeviceInfo> devices) {
  std::vector<PciCard> cards;
  for (const DeviceInfo& device : devices) {
    const std::string& address = device.pci_address;
    const bool is_new = std::ranges::count(cards, address, &PciCard::address) == 0;
    if (!address.empty() && is_new && machine.has(kPciDevices / address)) {
      cards.push_back({&machine, device.name, address, machine.bridges_above(address)});
    }
  }
  Findings findings;
  const bool has_several_cards = cards.size() > 1;
  for (const PciCard& card : cards) {
    findings.push_back(describe_path(card, has_several_cards));
    findings.push_back(describe_iommu(card, has_several_cards));
    if (const std::string level = card.read("power_dpm_force_performance_level"); !level.empty()) {
      findings.push_back(describe_amd_power(card, level, has_several_cards));
    }
  }
  for (size_t first = 0; first < cards.size(); ++first) {
    for (size_t second = first + 1; second < cards.size(); ++second)
      findings.push_back(describe_pair(cards[first], cards[second]));
  }
  return findings;
}

}  // namespace trivet
