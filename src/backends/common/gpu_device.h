// What every GPU backend's device does alike: its name, its share of a card, and unpinned host memory.
#pragma once

#include <atomic>

#include "device/backend.h"
#include "kernels/kernel_table.h"
#include "kernels/layout.h"

namespace trivet::common {

/// A device as its driver lists it.
struct Card {
  std::string backend;  ///< what its devices' names start with
  int ordinal = 0;
  DeviceInfo info;  ///< without a name
  kernels::KernelSet kernels;
  kernels::Cores cores;
  /// Whether recordings are graphs unless a stream's options say otherwise.
  bool prefers_graphs = false;
};

/// Formats an address as sysfs does: "0000:03:00.0".
std::string pci_address(int domain, int bus, int slot);

/// One virtual device: an equal share of a card, or the whole card if there are no virtual devices.
struct CardPart {
  Card card;
  BackendOptions options;
  int index = 0;
  /// The device memory that all parts of the card hold.
  std::shared_ptr<std::atomic<uint64_t>> held_by_all;
};

std::vector<CardPart> parts_of(const Card& card, const BackendOptions& options);

/// Whether such memory comes from the operating system, and so is unknown to the driver.
bool is_pageable(MemoryKind kind, const DeviceInfo& device);

/// StreamOptions with the card's defaults filled in.
struct StreamSetup {
  kernels::KernelTable table;
  kernels::Cores cores;
  LaunchShape shape;
  bool graphs = false;
};

class GpuDevice : public Device {
 public:
  explicit GpuDevice(CardPart part);

  const DeviceInfo& info() const final { return info_; }
  const Layout& layout() const final { return layout_; }
  std::vector<KernelVariant> kernel_variants() const final { return part_.card.kernels.variants(); }
  std::vector<LaunchShape> launch_shapes() const final;
  std::optional<uint64_t> free_memory() final;

  std::byte* allocate(size_t bytes, MemoryKind kind) final;
  void release(std::byte* data, size_t bytes, MemoryKind kind) noexcept final;

 protected:
  StreamSetup setup_for(const StreamOptions& options) const;

 private:
  virtual std::optional<uint64_t> free_on_card() = 0;
  /// The driver calls behind `allocate` and `release`, with the same contracts.
  virtual std::byte* allocate_by_driver(size_t bytes, MemoryKind kind) = 0;
  virtual void release_by_driver(std::byte* data, MemoryKind kind) noexcept = 0;

  CardPart part_;
  DeviceInfo info_;
  kernels::GpuLayout layout_;
  std::atomic<uint64_t> held_ = 0;
};

}  // namespace trivet::common
