#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "device/stream.h"

namespace trivet {

/// A step as recorded segments with host work between them. Without host work it is a single recording.
class SegmentedRecording {
 public:
  struct Piece {
    std::function<void()> work;
    /// Such a piece waits for the device and decides what to queue, so it is called at every replay.
    bool needs_host = false;
  };

  SegmentedRecording(Stream& stream, const std::vector<Piece>& pieces);

  void replay() const;

 private:
  std::vector<std::unique_ptr<Recording>> segments_;
};

}  // namespace trivet
