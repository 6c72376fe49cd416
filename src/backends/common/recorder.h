#pragma once

#include <functional>
#include <memory>

#include "device/stream.h"

namespace trivet::common {

/// Makes a stream's recordings. They are the driver's graphs if `graphs` is set, until a capture fails; after
/// that, or without `graphs`, they are RepeatedWork.
class Recorder {
 public:
  /// Gives a graph of what the work queues, or throws an Error. Either way it leaves the stream as it was.
  using Capture = std::function<std::unique_ptr<Recording>(const std::function<void()>& work)>;

  Recorder(Capture capture, bool graphs) : capture_(std::move(capture)), graphs_(graphs) {}

  /// If `work` itself throws, the error surfaces at replay.
  std::unique_ptr<Recording> record(std::function<void()> work);

 private:
  Capture capture_;
  bool graphs_;
};

}  // namespace trivet::common
