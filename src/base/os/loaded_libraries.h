#pragma once

#include <set>
#include <string>
#include <string_view>

namespace trivet {

/// The major versions of a shared library that this process has loaded: {"8", "9"} for "libsycl.so", if it
/// has both libsycl.so.8 and libsycl.so.9.
std::set<std::string> loaded_versions(std::string_view library);

}  // namespace trivet
