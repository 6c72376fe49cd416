#include "engine/faulty_device.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "engine/lazy_stream.h"

namespace trivet::test {
namespace {

/// Waits for every stream, and then copies on the host.
class HostCollective final : public Collective {
 public:
  HostCollective(FaultyDevice& owner, std::span<Stream* const> streams)
      : owner_(owner), streams_(streams.begin(), streams.end()) {}

  void all_gather(std::span<const Span> buffers) override {
    ++owner_.tally.gathers;
    for (Stream* stream : streams_) stream->synchronize();
    const size_t part = buffers[0].size / buffers.size();
    for (size_t from = 0; from < buffers.size(); ++from) {
      for (const Span& to : buffers) {
        if (&to != &buffers[from])
          owner_.faults.from_peers.copy(buffers[from].slice(from * part, part), to.slice(from * part, part));
      }
    }
  }

 private:
  FaultyDevice& owner_;
  std::vector<Stream*> streams_;
};

}  // namespace

void LinkFault::copy(const Span& from, const Span& to) {
  const Kind now = ++transfers % period == 0 ? kind : Kind::None;
  if (now != Kind::None) ++hits;
  if (now == Kind::StaleData) return;
  std::memcpy(to.data, from.data, now == Kind::DroppedTail ? from.size * 3 / 4 : from.size);
  // The lowest bit of a float, which no check of the logits would notice.
  if (now == Kind::FlippedBit) to.data[from.size / 16 * 4] ^= std::byte{1};
}

FaultyDevice::FaultyDevice(Device& inner, const Faults& initial_faults, int number)
    : faults(initial_faults),
      inner_(inner),
      info_{.name = "TEST" + std::to_string(number),
            .kind = DeviceKind::DiscreteGpu,
            .memory = faults.memory,
            .max_allocation = faults.max_allocation,
            .reads_pinned_memory = inner.info().reads_pinned_memory} {}

FaultyDevice::~FaultyDevice() {
  EXPECT_EQ(tally.device_bytes + tally.pinned_bytes, 0U) << "memory was not released";
}

std::optional<uint64_t> FaultyDevice::free_memory() {
  switch (faults.free_memory) {
    case Faults::FreeMemory::True:
      return faults.memory - tally.device_bytes - 1;  // A driver always holds a little.
    case Faults::FreeMemory::Zero:
      return 0;
    case Faults::FreeMemory::Total:
      return faults.memory;
    case Faults::FreeMemory::Unknown:
      break;
  }
  return std::nullopt;
}

std::byte* FaultyDevice::allocate(size_t bytes, MemoryKind kind) {
  EXPECT_LE(bytes, faults.max_allocation)
      << "a real device may give such a buffer, and then compute nonsense";
  const bool is_full = tally.device_bytes + bytes > std::min(faults.memory, faults.real_memory);
  if (kind == MemoryKind::Device && (is_full || bytes > faults.real_max_allocation)) return nullptr;
  if (is_pinned(kind) && tally.pinned_bytes + bytes > faults.max_pinned) return nullptr;

  std::byte* data = inner_.allocate(bytes, kind);
  if (data == nullptr) return nullptr;
  // All bits set is a NaN in every float format, so a read before a write shows.
  if (is_pinned(kind) || inner_.info().shares_host_memory) std::memset(data, 0xFF, bytes);
  (kind == MemoryKind::Device ? tally.device_bytes : tally.pinned_bytes) += bytes;
  ++tally.allocations;
  return data;
}

void FaultyDevice::release(std::byte* data, size_t bytes, MemoryKind kind) noexcept {
  EXPECT_EQ(tally.queued, 0) << "memory was released while work was queued";
  (kind == MemoryKind::Device ? tally.device_bytes : tally.pinned_bytes) -= bytes;
  inner_.release(data, bytes, kind);
}

std::unique_ptr<Stream> FaultyDevice::create_stream(const StreamOptions& options) {
  return create_lazy_stream(*this, inner_.create_stream(options));
}

bool FaultyDevice::connect(Device& peer) {
  return faults.has_peers && dynamic_cast<FaultyDevice*>(&peer) != nullptr;
}

std::unique_ptr<Collective> FaultyDevice::create_collective(std::span<Stream* const> streams) {
  if (!faults.has_collective) return nullptr;
  return std::make_unique<HostCollective>(*this, streams);
}

}  // namespace trivet::test
