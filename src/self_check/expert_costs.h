#pragma once

namespace trivet {

/// The seconds that a gigabyte of experts in host memory takes. Only their ratios decide anything. The
/// defaults are those of a modest desktop: PCIe 3 x16, and two channels of DDR4.
struct ExpertCosts {
  double copy = 1.0 / 12;  ///< across the bus to the device
  double read = 1.0 / 30;  ///< on the CPU, for one token
  /// On the CPU, for each of many tokens that chose the same experts.
  double multiply = 1.0 / 90;

  /// Costs at which this fraction of one token's misses crosses the bus.
  static ExpertCosts with_bus_share(double share) {
    const ExpertCosts usual;
    return {.copy = 1 - share, .read = share, .multiply = share * usual.multiply / usual.read};
  }

  bool operator==(const ExpertCosts&) const = default;
};

}  // namespace trivet
