#pragma once

#include <memory>

#include "engine/faulty_device.h"

namespace trivet::test {

/// A stream that passes its work to `inner` as late as the interface allows, and keeps the device's tally.
std::unique_ptr<Stream> create_lazy_stream(FaultyDevice& device, std::unique_ptr<Stream> inner);

}  // namespace trivet::test
