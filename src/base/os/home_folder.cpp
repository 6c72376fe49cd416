#include "base/os/home_folder.h"

#include <pwd.h>
#include <unistd.h>

#include <array>

#include "base/os/environment.h"

namespace trivet {

std::optional<std::filesystem::path> home_folder() {
  if (const auto home = environment_variable("HOME")) return *home;
  passwd account{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  getpwuid_r(getuid(), &account, strings.data(), strings.size(), &found);
  if (found == nullptr || found->pw_dir[0] != '/') return std::nullopt;
  return found->pw_dir;
}

}  // namespace trivet
