#include "base/os/own_folder.h"

#include "base/os/shared_library.h"

namespace trivet {
namespace {

bool is_reachable_folder(const std::filesystem::path& path) {
  std::error_code unreachable;
  return std::filesystem::is_directory(path, unreachable);
}

}  // namespace

std::filesystem::path own_folder() {
  return file_holding(reinterpret_cast<void*>(&own_folder)).parent_path();
}

std::filesystem::path backend_folder() {
  const std::filesystem::path own = own_folder();
  // The relative paths from an installed library, from anything in a build, and from an installed program.
  for (const char* relative : {"trivet", "backends", TRIVET_BIN_TO_MODULES}) {
    if (is_reachable_folder(own / relative)) return (own / relative).lexically_normal();
  }
  return own / "backends";
}

std::filesystem::path kernel_module_folder() {
  const std::filesystem::path own = own_folder();
  return is_reachable_folder(own / "trivet") ? own / "trivet" : own;
}

}  // namespace trivet
