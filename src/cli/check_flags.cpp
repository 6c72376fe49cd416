#include "cli/check_flags.h"

#include "engine/kernel_needs.h"

namespace trivet {

void CheckFlags::add_to(CLI::App& command) {
  command.add_option("--dev,--device", device_name_, "A name from `trivet devices` (default: the best GPU)")
      ->type_name("NAME");
  model_.add_to(command);
}

Device& CheckFlags::device() {
  return device_name_.empty() ? registry_.default_device() : registry_.find(device_name_);
}

std::optional<KernelNeeds> CheckFlags::model_needs() const {
  if (!model_.is_given()) return std::nullopt;
  return kernel_needs(Model(open_model(model_.resolve())), {});
}

}  // namespace trivet
