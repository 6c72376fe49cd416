#pragma once

#include <string>

namespace trivet {

/// Identifies the build of the program or shared library that holds `address`, by its file's size and time.
std::string build_stamp(const void* address);

}  // namespace trivet
