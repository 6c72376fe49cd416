#include "serving/device_choice.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "tools/doctor/drivers.h"

namespace trivet {
namespace {

std::string_view backend_of(const Device& device) {
  const std::string_view name = device.info().name;
  return name.substr(0, name.find_first_of("0123456789"));
}

/// Moves a device to the front, together with its weight in -ts.
void move_to_front(std::vector<Device*>& devices, std::vector<float>& weights, int index) {
  std::rotate(devices.begin(), devices.begin() + index, devices.begin() + index + 1);
  if (weights.empty()) return;
  weights.resize(std::max(weights.size(), devices.size()));
  std::rotate(weights.begin(), weights.begin() + index, weights.begin() + index + 1);
}

}  // namespace

std::vector<Device*> DeviceChoice::candidates() {
  std::vector<Device*> devices;
  for (const std::string& name : request_.names) {
    Device& device = registry_.find(name);
    if (&device != &cpu() && std::ranges::count(devices, &device) > 0) {
      fail("--device names {} twice; to split over one card, use --virtual-devices", device.info().name);
    }
    devices.push_back(&device);
  }
  if (!devices.empty()) return devices;
  const Device& best = registry_.default_device();
  if (best.info().kind != DeviceKind::DiscreteGpu) {
    for (const std::string& warning : explain_unused_gpus(Machine{}, registry_)) log_warning(warning);
  }
  std::ranges::copy_if(registry_.all(), std::back_inserter(devices), [&](const Device* device) {
    return device->info().kind == best.info().kind && backend_of(*device) == backend_of(best);
  });
  return devices;
}

std::vector<Device*> DeviceChoice::for_model(EngineOptions& options) {
  // Starting a GPU runtime takes time, and can fail.
  if (request_.names.empty() && options.gpu_layers == 0) return {&cpu()};
  std::vector<Device*> devices = candidates();
  if (request_.main.value_or(0) >= static_cast<int>(devices.size())) {
    fail("-mg is {}, but must be below the number of devices, which is {}", request_.main.value_or(0),
         devices.size());
  }
  if (options.split == SplitMode::AsNeeded && !(request_.names.empty() && options.tensor_split.empty())) {
    options.split = SplitMode::Layer;
  }
  if (request_.one_device || options.split != SplitMode::Layer) {
    const auto best = static_cast<int>(std::ranges::find(devices, &best_device(devices)) - devices.begin());
    move_to_front(devices, options.tensor_split, request_.main.value_or(request_.names.empty() ? best : 0));
  }
  if (request_.one_device) {
    if (!options.tensor_split.empty()) log_warning("-ts is ignored with -sm none; -mg chooses the device");
    options.tensor_split.clear();
    devices.resize(1);
  }
  // Without -ts, the CPU gets only what does not fit on the GPUs, as it does when it is not named.
  const ptrdiff_t cpus = std::ranges::count(devices, &cpu());
  if (!options.tensor_split.empty() || cpus == 0 || cpus == std::ssize(devices)) return devices;
  if (options.split == SplitMode::Row)
    fail("a row split with the CPU needs -ts, to say how much the CPU takes");
  std::erase(devices, &cpu());
  return devices;
}

Device& DeviceChoice::for_rank(int local_rank) {
  if (request_.one_device || request_.main)
    fail("-sm none and -mg mean nothing under mpirun, where each rank has one device; drop them");
  const std::vector<Device*> devices = candidates();
  return *devices[local_rank % devices.size()];
}

}  // namespace trivet
