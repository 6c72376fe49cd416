#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace trivet {

/// An environment variable's value. An empty one counts as unset.
std::optional<std::string> environment_variable(const char* name);

/// Sets a variable, unless the user has. Call it before any other thread starts.
void suggest_environment_variable(const char* name, const char* value);

/// Sets a variable. Call it before any other thread starts.
void set_environment_variable(const char* name, const char* value);

/// The folder that holds the running program.
std::filesystem::path program_folder();

}  // namespace trivet
