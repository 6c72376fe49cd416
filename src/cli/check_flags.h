#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>

#include "checks/needs.h"
#include "cli/model_flags.h"
#include "device/registry.h"

namespace trivet {

/// What `doctor` and `tune` work on: a device, and perhaps only the kernels of one model.
class CheckFlags {
 public:
  /// `command` keeps references to this object.
  void add_to(CLI::App& command);

  DeviceRegistry& registry() { return registry_; }
  Device& device();
  /// Empty if no model is named.
  std::optional<KernelNeeds> model_needs() const;

 private:
  ModelFlags model_;
  std::string device_name_;
  DeviceRegistry registry_;
};

}  // namespace trivet
