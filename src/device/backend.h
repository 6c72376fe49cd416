// What a backend module exports.
#pragma once

#include <memory>
#include <vector>

#include "device/device.h"

namespace trivet {

/// Rises with every change to the interfaces in this folder or in ops/. The loader refuses a module of
/// another version, whose table of ops may lack one.
inline constexpr int kBackendVersion = 12;

struct BackendOptions {
  /// Presents each GPU as this many devices, each with its own streams and share of the memory.
  int virtual_devices = 1;
  /// If false, MemoryKind::Pinned is ordinary host memory, which some drivers handle better.
  bool pinned_memory = true;
};

struct Backend {
  int version;
  /// Throws an Error that says why, if the backend has no usable device.
  std::vector<std::unique_ptr<Device>> (*open_devices)(const BackendOptions& options);
};

}  // namespace trivet

extern "C" __attribute__((visibility("default"))) const trivet::Backend* trivet_backend();
