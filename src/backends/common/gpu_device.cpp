#include "backends/common/gpu_device.h"

#include <algorithm>

#include "backends/common/launch_shapes.h"
#include "base/fail.h"
#include "base/os/host_memory.h"
#include "device/variants.h"

namespace trivet::common {
namespace {

DeviceInfo describe(const CardPart& part) {
  const int count = part.options.virtual_devices;
  DeviceInfo info = part.card.info;
  info.name = fmt::format("{}{}", part.card.backend, part.card.ordinal * count + part.index);
  if (count > 1) info.description += fmt::format(" (virtual, {} of {})", part.index + 1, count);
  info.memory /= count;
  info.max_allocation = std::min(info.max_allocation, info.memory);
  info.reads_pinned_memory = part.options.pinned_memory;
  return info;
}

}  // namespace

std::string pci_address(int domain, int bus, int slot) {
  return fmt::format("{:04x}:{:02x}:{:02x}.0", domain, bus, slot);
}

std::vector<CardPart> parts_of(const Card& card, const BackendOptions& options) {
  if (options.virtual_devices < 1)
    fail("a card cannot be presented as {} virtual devices; choose 1 or more", options.virtual_devices);
  const auto held_by_all = std::make_shared<std::atomic<uint64_t>>(0);
  std::vector<CardPart> parts;
  for (int index = 0; index < options.virtual_devices; ++index)
    parts.push_back({card, options, index, held_by_all});
  return parts;
}

bool is_pageable(MemoryKind kind, const DeviceInfo& device) {
  return kind == MemoryKind::Pageable || (is_pinned(kind) && !device.reads_pinned_memory);
}

GpuDevice::GpuDevice(CardPart part) : part_(std::move(part)), info_(describe(part_)) {}

std::vector<LaunchShape> GpuDevice::launch_shapes() const { return launch_shapes_for(part_.card.cores); }

/// Memory that other programs use is charged to all virtual devices equally. A virtual device's own
/// allocations are charged to it alone.
std::optional<uint64_t> GpuDevice::free_memory() {
  const std::optional<uint64_t> free = free_on_card();
  if (!free) return std::nullopt;
  const uint64_t share = (*free + *part_.held_by_all) / part_.options.virtual_devices;
  return std::min(*free, share - std::min(share, held_.load()));
}

std::byte* GpuDevice::allocate(size_t bytes, MemoryKind kind) {
  if (is_host(kind)) {
    if (bytes > host_memory().total) return nullptr;
    return is_pageable(kind, info_) ? allocate_pages(bytes) : allocate_by_driver(bytes, kind);
  }
  if (bytes > info_.max_allocation || held_ + bytes > info_.memory) return nullptr;
  std::byte* data = allocate_by_driver(bytes, kind);
  if (data == nullptr) return nullptr;
  held_ += bytes;
  *part_.held_by_all += bytes;
  return data;
}

void GpuDevice::release(std::byte* data, size_t bytes, MemoryKind kind) noexcept {
  if (is_pageable(kind, info_)) return release_pages(data);
  release_by_driver(data, kind);
  if (is_pinned(kind)) return;
  held_ -= bytes;
  *part_.held_by_all -= bytes;
}

StreamSetup GpuDevice::setup_for(const StreamOptions& options) const {
  const Card& card = part_.card;
  return {card.kernels.choose(options.variants), card.cores, options.shape.value_or(launch_shapes().front()),
          options.graphs.value_or(graphs_from_environment().value_or(card.prefers_graphs))};
}

}  // namespace trivet::common
