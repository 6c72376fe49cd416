#pragma once

#include <string>

namespace trivet {

/// Tells one build from another, for the program or the shared library that holds `address`.
std::string build_stamp(const void* address);

}  // namespace trivet
