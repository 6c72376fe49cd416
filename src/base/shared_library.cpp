#include "base/shared_library.h"

#include <dlfcn.h>

#include "base/fail.h"

namespace trivet {

void* load_symbol(const std::filesystem::path& library, const char* symbol) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail("{} did not load: {}", library.filename().string(), dlerror());
  void* address = dlsym(handle, symbol);
  if (address == nullptr) fail("{} has no symbol '{}'; build it again", library.string(), symbol);
  return address;
}

}  // namespace trivet
