#pragma once

#include <filesystem>
#include <optional>

namespace trivet {

/// HOME or, in an environment without it, the folder that the user's account names.
std::optional<std::filesystem::path> home_folder();

}  // namespace trivet
