#pragma once

#include <string>

namespace trivet {

/// The physical cores that this process may run on, or fewer if its control group has a smaller quota.
int usable_cores();

/// The maker's name for the processor.
std::string processor_name();

}  // namespace trivet
