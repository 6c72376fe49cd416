#include "link/local_endpoint.h"

#include <algorithm>

#include "base/fail.h"

namespace trivet {

LocalEndpoint::LocalEndpoint(Device& device, Stream& stream, Ops& ops, const Memory& memory, bool checksums)
    : device_(device), stream_(stream), ops_(ops), memory_(memory), checksums_(checksums) {}

void LocalEndpoint::open(uint32_t serial) {
  if (!checksums_) return;
  *memory_.status.pinned.as<Status>() = {.serial = serial};
  stream_.copy(memory_.status.pinned, memory_.status.device);
}

void LocalEndpoint::queue_checksums(const Transfer& transfer, uint32_t* damaged) {
  if (!checksums_) return;
  auto* const words = place_of(transfer).device.as<uint32_t>();
  ops_.checksum({.words = words,
                 .count = transfer.words,
                 .serial = &memory_.status.device.as<Status>()->serial,
                 .tag = transfer.tag,
                 .checksums = words + transfer.words,
                 .damaged = damaged});
}

void LocalEndpoint::add_checksums(const Transfer& transfer) {
  queue_checksums(transfer, nullptr);
  checksums_added_->mark();
}

void LocalEndpoint::check(const Transfer& transfer, int peer) {
  queue_checksums(transfer, &memory_.status.device.as<Status>()->damaged.at(peer));
}

std::bitset<kMaxDevices> LocalEndpoint::damaged() {
  if (checksums_) stream_.copy(memory_.status.device, memory_.status_read);
  stream_.synchronize();
  std::bitset<kMaxDevices> peers;
  if (!checksums_) return peers;
  const Status& status_read = *memory_.status_read.as<Status>();
  // This download can fail too. A stale status proves nothing, so every peer then counts as damaged.
  if (status_read.serial != memory_.status.pinned.as<Status>()->serial) return peers.set();
  for (int peer = 0; peer < kMaxDevices; ++peer) peers[peer] = status_read.damaged.at(peer) != 0;
  return peers;
}

std::span<const std::byte> LocalEndpoint::download(const Transfer& transfer) {
  const Mirrored place = place_of(transfer);
  if (transfer.is_pattern) {
    uploaded_->wait();
    std::fill_n(place.pinned.data, place.pinned.size, std::byte{0});
  }
  stream_.copy(place.device, place.pinned);
  stream_.synchronize();
  return {place.pinned.data, place.pinned.size};
}

void LocalEndpoint::upload(const Transfer& transfer, std::span<const std::byte> bytes) {
  const Mirrored place = place_of(transfer);
  if (bytes.size() != transfer.bytes()) {
    fail("internal error: {} got {} bytes for a transfer of {}", name(), bytes.size(), transfer.bytes());
  }
  // No device may touch another's pinned memory, so the host copies between the two.
  uploaded_->wait();
  std::ranges::copy(bytes, place.pinned.data);
  stream_.copy(place.pinned, place.device);
  uploaded_->mark();
}

void LocalEndpoint::pull(LocalEndpoint& peer, const Transfer& transfer) {
  stream_.follow(*peer.checksums_added_);
  stream_.copy_from_peer(peer.place_of(transfer).device, place_of(transfer).device);
}

}  // namespace trivet
