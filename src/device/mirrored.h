#pragma once

#include "device/memory.h"

namespace trivet {

/// A buffer on the device, and one of the same size in its pinned host memory.
struct Mirrored {
  Span device;
  Span pinned;

  Mirrored slice(size_t offset, size_t bytes) const {
    return {device.slice(offset, bytes), pinned.slice(offset, bytes)};
  }
};

}  // namespace trivet
