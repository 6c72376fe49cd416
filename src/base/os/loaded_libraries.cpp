#include "base/os/loaded_libraries.h"

#include <link.h>

#include <filesystem>
#include <vector>

namespace trivet {

std::set<std::string> loaded_versions(std::string_view library) {
  using Paths = std::vector<std::filesystem::path>;
  Paths paths;
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, size_t /*size*/, void* list) {
        static_cast<Paths*>(list)->emplace_back(loaded->dlpi_name);
        return 0;
      },
      &paths);

  const std::string prefix = std::string(library) + ".";
  std::set<std::string> versions;
  for (const std::filesystem::path& path : paths) {
    const std::string name = path.filename().string();
    if (name.starts_with(prefix))
      versions.insert(name.substr(prefix.size(), name.find('.', prefix.size()) - prefix.size()));
  }
  return versions;
}

}  // namespace trivet
