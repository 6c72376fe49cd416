#pragma once

#include "backends/common/api_stream.h"
#include "backends/common/gpu_device.h"
#include "backends/common/nccl.h"

namespace trivet::common {

template <class Api>
class ApiDevice final : public GpuDevice {
 public:
  ApiDevice(const CardPart& part, typename Api::Queue queue) : GpuDevice(part), queue_(std::move(queue)) {
    queue_.device_name = info().name;
  }

  std::unique_ptr<Stream> create_stream(const StreamOptions& options) override {
    return std::make_unique<ApiStream<Api>>(*this, peers_, queue_, setup_for(options));
  }

  bool connect(Device& peer) override {
    const auto* other = dynamic_cast<const ApiDevice*>(&peer);
    if (other == nullptr || !reach(other->queue_.ordinal)) return false;
    peers_.insert(&peer);
    return true;
  }

  std::unique_ptr<Collective> create_collective(std::span<Stream* const> streams) override {
    std::vector<NcclRank> ranks;
    for (Stream* stream : streams) {
      const auto* own = dynamic_cast<const ApiStream<Api>*>(stream);
      if (own == nullptr) return nullptr;
      ranks.push_back({&own->device(), own->queue().ordinal, own->queue().stream});
    }
    return create_nccl_collective(Api::kNcclLibrary, std::move(ranks));
  }

 private:
  /// Maps another card's memory, if the hardware between the two allows it.
  bool reach(int card) {
    if (card == queue_.ordinal) return true;
    int possible = 0;
    queue_.check(Api::can_access_peer(&possible, queue_.ordinal, card), "looking for a peer");
    if (possible == 0) return false;
    queue_.select();
    const typename Api::Status status = Api::enable_peer_access(card, 0);
    static_cast<void>(Api::clear_error());
    return status == Api::kSuccess || status == Api::kPeerAlreadyEnabled;
  }

  std::optional<uint64_t> free_on_card() override {
    size_t free = 0;
    size_t total = 0;
    queue_.select();
    queue_.check(Api::query_memory(&free, &total), "reporting its memory");
    return free;
  }

  std::byte* allocate_by_driver(size_t bytes, MemoryKind kind) override {
    queue_.select();
    void* data = nullptr;
    const typename Api::Status status = allocate_as(kind, &data, bytes);
    if (status == Api::kNoMemory) {
      static_cast<void>(Api::clear_error());
      return nullptr;
    }
    queue_.check(status, "allocating");
    return static_cast<std::byte*>(data);
  }

  void release_by_driver(std::byte* data, MemoryKind kind) noexcept override {
    static_cast<void>(Api::select_card(queue_.ordinal));
    static_cast<void>(release_as(kind, data));
  }

  static typename Api::Status allocate_as(MemoryKind kind, void** data, size_t bytes) {
    if (kind == MemoryKind::PinnedWeights) return Api::allocate_pinned_weights(data, bytes);
    return is_pinned(kind) ? Api::allocate_pinned(data, bytes, 0) : Api::allocate(data, bytes);
  }

  static typename Api::Status release_as(MemoryKind kind, void* data) {
    if (kind == MemoryKind::PinnedWeights) return Api::release_pinned_weights(data);
    return is_pinned(kind) ? Api::release_pinned(data) : Api::release(data);
  }

  typename Api::Queue queue_;
  PeerSet peers_;
};

/// Adds the devices that a card is presented as. `queue` describes the card, and has no stream.
template <class Api>
void add_devices(std::vector<std::unique_ptr<Device>>& devices, const Card& card,
                 const typename Api::Queue& queue, const BackendOptions& options) {
  for (const CardPart& part : parts_of(card, options))
    devices.push_back(std::make_unique<ApiDevice<Api>>(part, queue));
}

}  // namespace trivet::common
