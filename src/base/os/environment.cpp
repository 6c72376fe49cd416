#include "base/os/environment.h"

#include <cstdlib>

namespace trivet {

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

void suggest_environment_variable(const char* name, const char* value) { setenv(name, value, 0); }

void set_environment_variable(const char* name, const char* value) { setenv(name, value, 1); }

std::filesystem::path program_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

}  // namespace trivet
