#pragma once

#include <filesystem>

namespace trivet {

/// The folder of the shared library that this function is linked into.
std::filesystem::path own_folder();

}  // namespace trivet
