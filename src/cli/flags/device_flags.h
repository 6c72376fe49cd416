#pragma once

#include <CLI/CLI.hpp>

#include "serving/device_choice.h"

namespace trivet {

/// Adds the flags for how backends present their devices. `command` keeps a reference to the registry.
void add_backend_flags(CLI::App& command, DeviceRegistry& registry);

/// Which devices a command works on, and how a model is split over them.
class DeviceFlags : public DeviceChoice {
 public:
  /// `command` keeps references to this object and to `options`.
  void add_to(CLI::App& command, EngineOptions& options);
  void add_split_flags(CLI::App& command, EngineOptions& options);
};

}  // namespace trivet
