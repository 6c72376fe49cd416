#pragma once

#include <filesystem>
#include <string>

namespace trivet {

/// Reads a sidecar file: one that comes with a model's weights, such as config.json, as UTF-8. Throws if it
/// is larger than any real one, or is a link to something endless, such as /dev/zero.
std::string read_sidecar_file(const std::filesystem::path& path);

/// The same for a JSON file. Python writes `Infinity`, as in a Mamba model's limits, which JSON does not
/// have; it becomes 1e308.
std::string read_sidecar_json(const std::filesystem::path& path);

}  // namespace trivet
