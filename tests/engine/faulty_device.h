#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "device/device.h"

namespace trivet::test {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;

/// What happens to activations on their way to or from another device.
struct LinkFault {
  enum class Kind : uint8_t { None, FlippedBit, DroppedTail, StaleData };

  Kind kind = Kind::None;
  /// The last of every so many transfers is hit.
  int period = 1;
  int transfers = 0;
  int hits = 0;

  void copy(const Span& from, const Span& to);
};

struct Faults {
  enum class FreeMemory : uint8_t { True, Zero, Total, Unknown };

  /// What the device reports.
  uint64_t memory = 64 * kGiB;
  uint64_t max_allocation = 64 * kGiB;
  FreeMemory free_memory = FreeMemory::True;
  /// What it really allocates, if that is less.
  uint64_t real_memory = UINT64_MAX;
  uint64_t real_max_allocation = UINT64_MAX;
  uint64_t max_pinned = UINT64_MAX;
  /// Every wait throws from now on.
  bool lost = false;
  /// The next so many copies to the host throw std::bad_alloc.
  int failing_downloads = 0;

  /// The rest is for a device that wraps the CPU. It copies straight from other such devices.
  bool has_peers = false;
  LinkFault from_peers;
  /// Hits downloads that are longer than a LocalEndpoint's status.
  LinkFault to_host;
  /// If not 0, the first matmul after so long a pause is wrong.
  std::chrono::milliseconds miscomputes_after{0};
  /// The matmul with this number, counted from 1, is wrong.
  int wrong_product = 0;
  /// It offers a collective, and its own copies from peers are slow.
  bool has_collective = false;
};

/// What a FaultyDevice holds, and what it has been asked to do.
struct Tally {
  uint64_t device_bytes = 0;
  uint64_t pinned_bytes = 0;
  int allocations = 0;
  int recordings = 0;
  int uploads = 0;
  uint64_t uploaded_bytes = 0;
  uint64_t downloaded_bytes = 0;
  uint64_t copied_on_device_bytes = 0;
  uint64_t zeroed_bytes = 0;
  int embedded_tokens = 0;
  int peer_copies = 0;
  int gathers = 0;
  int products = 0;
  std::chrono::steady_clock::time_point last_product = std::chrono::steady_clock::now();
  /// Ops and copies that are queued and not yet waited for.
  int queued = 0;
  int max_queued = 0;
};

/// Presents another device as a discrete GPU with faults. Its streams do nothing until they are waited for.
/// It offers the portable kernels alone.
/// It fails the test if memory is released, or a copy's source changes, while work is still queued.
class FaultyDevice final : public Device {
 public:
  explicit FaultyDevice(Device& inner, const Faults& initial_faults = {}, int number = 0);
  ~FaultyDevice() override;

  const DeviceInfo& info() const override { return info_; }
  const Layout& layout() const override { return inner_.layout(); }
  std::optional<uint64_t> free_memory() override;
  std::byte* allocate(size_t bytes, MemoryKind kind) override;
  void release(std::byte* data, size_t bytes, MemoryKind kind) noexcept override;
  std::unique_ptr<Stream> create_stream(const StreamOptions& options) override;
  bool connect(Device& peer) override;
  std::unique_ptr<Collective> create_collective(std::span<Stream* const> streams) override;

  Device& inner() { return inner_; }

  Faults faults;
  Tally tally;

 private:
  Device& inner_;
  DeviceInfo info_;
};

}  // namespace trivet::test
