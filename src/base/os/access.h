#pragma once

#include <filesystem>

namespace trivet {

/// Whether this process may read and write a file. It is not opened, since opening a device can wake it.
bool may_read_and_write(const std::filesystem::path& path);

}  // namespace trivet
