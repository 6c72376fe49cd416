#pragma once

#include <filesystem>
#include <string>

namespace trivet {

/// All the bytes of a file or a pipe.
std::string read_file(const std::filesystem::path& path);

/// Creates a folder and its parents, where they are missing.
void make_folder(const std::filesystem::path& path);

}  // namespace trivet
