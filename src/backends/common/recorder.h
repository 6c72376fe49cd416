#pragma once

#include <functional>
#include <memory>

#include "device/stream.h"

namespace trivet::common {

/// Makes a stream's recordings: the driver's graphs, if those are wanted and until one fails, and else
/// RepeatedWork.
class Recorder {
 public:
  /// Gives a graph of what the work queues, or throws an Error. Either way it leaves the stream as it was.
  using Capture = std::function<std::unique_ptr<Recording>(const std::function<void()>& work)>;

  Recorder(Capture capture, bool graphs) : capture_(std::move(capture)), graphs_(graphs) {}

  /// A fault of the work itself shows when it is replayed.
  std::unique_ptr<Recording> record(std::function<void()> work);

 private:
  Capture capture_;
  bool graphs_;
};

}  // namespace trivet::common
