#pragma once

#include <mutex>
#include <set>

#include "device/device.h"

namespace trivet::common {

/// The devices whose memory a device can read. One model's load may add to it while another model runs.
class PeerSet {
 public:
  void insert(const Device* peer) {
    const std::scoped_lock lock(mutex_);
    peers_.insert(peer);
  }

  bool contains(const Device* peer) const {
    const std::scoped_lock lock(mutex_);
    return peers_.contains(peer);
  }

 private:
  mutable std::mutex mutex_;
  std::set<const Device*> peers_;
};

}  // namespace trivet::common
