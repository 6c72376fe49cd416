#pragma once

#include "engine/plan/placement.h"

namespace trivet {

/// Throws if the options contradict each other, the model or the devices.
void check_options(const Planner& planner);

}  // namespace trivet
