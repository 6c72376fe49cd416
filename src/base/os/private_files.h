// Files and folders that no other user may read.
#pragma once

#include <filesystem>

#include "base/os/descriptor.h"

namespace trivet {

/// Gives a folder the mode 0700, and first creates it and its missing parents with that mode. Throws if it is
/// a link, is another user's, or lies on a file system that has no permissions.
void make_private_folder(const std::filesystem::path& path);

/// Creates a file with the mode 0600, for writing. Throws if there is one already.
Descriptor create_private_file(const std::filesystem::path& path);

}  // namespace trivet
