#pragma once

#include <array>
#include <memory>

#include "device/device.h"
#include "device/mirrored.h"
#include "link/endpoint.h"

namespace trivet {

/// The endpoint of a device in this process.
class LocalEndpoint final : public Endpoint {
 public:
  /// What the checksum kernels read and write: the current serial number, and a flag for each peer.
  struct Status {
    uint32_t serial;
    std::array<uint32_t, kMaxDevices> damaged;
  };

  struct Memory {
    Mirrored transfers;
    /// Each of these holds a Status. `open` uploads it from `status.pinned`, and `damaged` downloads it to
    /// `status_read`.
    Mirrored status;
    Span status_read;
  };

  /// Without `checksums`, no transfer is ever found damaged.
  LocalEndpoint(Device& device, Stream& stream, Ops& ops, const Memory& memory, bool checksums);

  const std::string& name() const override { return device_.info().name; }
  void open(uint32_t serial) override;
  void add_checksums(const Transfer& transfer) override;
  void check(const Transfer& transfer, int peer) override;
  std::bitset<kMaxDevices> damaged() override;
  std::span<const std::byte> download(const Transfer& transfer) override;
  void upload(const Transfer& transfer, std::span<const std::byte> bytes) override;

  const Span& buffer() const { return memory_.transfers.device; }
  /// Whether `pull` can copy from this peer.
  bool connect(LocalEndpoint& peer) { return device_.connect(peer.device_); }
  /// Copies a transfer directly from the peer's device, once the peer has added its checksums.
  void pull(LocalEndpoint& peer, const Transfer& transfer);

 private:
  Mirrored place_of(const Transfer& transfer) const {
    return memory_.transfers.slice(transfer.offset, transfer.bytes());
  }
  void queue_checksums(const Transfer& transfer, uint32_t* damaged);

  Device& device_;
  Stream& stream_;
  Ops& ops_;
  Memory memory_;
  bool checksums_;
  std::unique_ptr<Event> checksums_added_ = stream_.create_event();
  std::unique_ptr<Event> uploaded_ = stream_.create_event();
};

}  // namespace trivet
