#pragma once

#include <string_view>

#include "base/fail.h"
#include "base/os/loaded_libraries.h"

namespace trivet::library {

/// Throws if this module has loaded another release of the GPU runtime than the caller's, to which the
/// caller's queue or stream would be an invalid handle. Returns true, so that a static variable can run it
/// once.
inline bool require_one_runtime(std::string_view library, std::string_view toolchain) {
  const std::set<std::string> versions = loaded_versions(library);
  if (versions.size() <= 1) return true;
  fail(
      "this process has loaded both {0}.{1} and {0}.{2}, so Trivet's kernels and their caller do not share a "
      "runtime; build the kernels with the {3} release that the caller, such as PyTorch, was built with",
      library, *versions.begin(), *versions.rbegin(), toolchain);
}

}  // namespace trivet::library
