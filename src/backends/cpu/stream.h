#pragma once

#include <memory>

#include "device/stream.h"

namespace trivet::cpu {

/// A stream that does its work at once, on the calling thread and a pool of its own.
std::unique_ptr<Stream> create_stream(const Device& device, int threads);

}  // namespace trivet::cpu
