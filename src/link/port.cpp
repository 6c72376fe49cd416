#include "link/port.h"

#include <algorithm>

#include "base/fail.h"

namespace trivet {

Port::Port(Device& device, Stream& stream, Ops& ops, const Memory& memory, bool checksums)
    : device_(device), stream_(stream), ops_(ops), memory_(memory), checksums_(checksums) {}

void Port::open(uint32_t serial) {
  if (!checksums_) return;
  *memory_.guard.pinned.as<Guard>() = {.serial = serial};
  stream_.copy(memory_.guard.pinned, memory_.guard.device);
}

void Port::queue_checksums(const Parcel& parcel, uint32_t* damaged) {
  if (!checksums_) return;
  auto* const words = place_of(parcel).device.as<uint32_t>();
  ops_.checksum({.words = words,
                 .count = parcel.words,
                 .serial = &memory_.guard.device.as<Guard>()->serial,
                 .tag = parcel.crossing,
                 .checksums = words + parcel.words,
                 .damaged = damaged});
}

void Port::seal(const Parcel& parcel) {
  queue_checksums(parcel, nullptr);
  sealed_->mark();
}

void Port::check(const Parcel& parcel, int peer) {
  queue_checksums(parcel, &memory_.guard.device.as<Guard>()->damaged.at(peer));
}

std::bitset<kMaxDevices> Port::damaged() {
  if (checksums_) stream_.copy(memory_.guard.device, memory_.verdict);
  stream_.synchronize();
  std::bitset<kMaxDevices> peers;
  if (!checksums_) return peers;
  const Guard& verdict = *memory_.verdict.as<Guard>();
  // A verdict crosses a link too, and a stale one says nothing.
  if (verdict.serial != memory_.guard.pinned.as<Guard>()->serial) return peers.set();
  for (int peer = 0; peer < kMaxDevices; ++peer) peers[peer] = verdict.damaged.at(peer) != 0;
  return peers;
}

std::span<const std::byte> Port::download(const Parcel& parcel) {
  const Mirrored place = place_of(parcel);
  if (parcel.is_pattern) {
    uploaded_->wait();
    std::fill_n(place.pinned.data, place.pinned.size, std::byte{0});
  }
  stream_.copy(place.device, place.pinned);
  stream_.synchronize();
  return {place.pinned.data, place.pinned.size};
}

void Port::upload(const Parcel& parcel, std::span<const std::byte> bytes) {
  const Mirrored place = place_of(parcel);
  if (bytes.size() != parcel.bytes()) {
    fail("internal error: {} got {} bytes for a parcel of {}", name(), bytes.size(), parcel.bytes());
  }
  // No device may touch another's pinned memory, so the host copies between the two.
  uploaded_->wait();
  std::ranges::copy(bytes, place.pinned.data);
  stream_.copy(place.pinned, place.device);
  uploaded_->mark();
}

void Port::pull(Port& peer, const Parcel& parcel) {
  stream_.follow(*peer.sealed_);
  stream_.copy_from_peer(peer.place_of(parcel).device, place_of(parcel).device);
}

}  // namespace trivet
