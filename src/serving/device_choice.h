#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/registry.h"
#include "engine/options.h"

namespace trivet {

/// The user's choice of devices. The default asks for the best.
struct DeviceRequest {
  std::vector<std::string> names;
  /// Which of the candidates comes first, unless the split is by layers.
  std::optional<int> main;
  bool one_device = false;
};

/// Turns a request into devices, which it owns.
class DeviceChoice {
 public:
  DeviceRequest& request() { return request_; }
  DeviceRegistry& registry() { return registry_; }

  Device& cpu() { return registry_.find("CPU"); }
  /// The named devices, or else the best device and the other GPUs of its kind and backend.
  std::vector<Device*> candidates();
  /// The candidates that a model goes to, in order. Settles the split in `options` to match.
  std::vector<Device*> for_model(EngineOptions& options);
  /// One of the candidates for each process on a machine.
  Device& for_rank(int local_rank);

 private:
  DeviceRegistry registry_;
  DeviceRequest request_;
};

}  // namespace trivet
