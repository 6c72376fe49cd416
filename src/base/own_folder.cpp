#include "base/own_folder.h"

#include <dlfcn.h>

#include "base/error.h"

namespace trivet {

std::filesystem::path own_folder() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&own_folder), &library) == 0)
    throw Error("internal error: a library cannot find its own file");
  return std::filesystem::path(library.dli_fname).parent_path();
}

}  // namespace trivet
