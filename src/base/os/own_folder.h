#pragma once

#include <filesystem>

namespace trivet {

/// The folder of the program or the shared library that this function is linked into, with links resolved.
std::filesystem::path own_folder();

/// The engine's modules: `backends` beside the program in a build, and lib/trivet in an installation.
std::filesystem::path backend_folder();

/// The kernel library's modules: beside it in a build or a wheel, and lib/trivet in an installation.
std::filesystem::path kernel_module_folder();

}  // namespace trivet
