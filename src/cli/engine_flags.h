#pragma once

#include <CLI/CLI.hpp>
#include <memory>
#include <string>

#include "cli/model_flags.h"
#include "device/registry.h"
#include "engine/engine.h"

namespace trivet {

inline constexpr int kMaxContext = 1 << 24;

/// The flags of every command that loads a model: which one, on which device, and in how much memory.
class EngineFlags {
 public:
  /// `command` keeps references to this object.
  void add_to(CLI::App& command);

  /// As the flags set them. A command may fill in more before it loads.
  EngineOptions& options() { return options_; }

  /// Downloads the model if need be, and checks it. Reads no weights.
  Model open_model();
  Device& device();
  Device& cpu() { return devices_.find("CPU"); }

  /// Loads behind a progress bar, and says where the model went. The engine does not outlive this object.
  std::unique_ptr<Engine> load(const Model& model);

 private:
  ModelFlags model_;
  EngineOptions options_;
  std::string device_name_;
  DeviceRegistry devices_;
};

}  // namespace trivet
