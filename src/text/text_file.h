#pragma once

#include <filesystem>
#include <string>

namespace trivet {

/// Reads a prompt from a file, or from standard input if the path is "-". A UTF-8 byte order mark is
/// dropped and UTF-16 with a mark becomes UTF-8. All else is kept byte for byte.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace trivet
