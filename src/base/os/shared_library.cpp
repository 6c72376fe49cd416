#include "base/os/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>

#include "base/fail.h"
#include "base/log.h"
#include "base/log_sink.h"

namespace trivet {

void* load_symbol(const std::filesystem::path& library, const char* symbol) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail("{} did not load: {}", library.filename().string(), dlerror());
  void* address = dlsym(handle, symbol);
  if (address == nullptr) fail("{} has no symbol '{}'; build it again", library.string(), symbol);
  if (void* redirect = dlsym(handle, "trivet_redirect_module_log")) {
    reinterpret_cast<decltype(&trivet_redirect_module_log)>(redirect)(log_info);
  }
  return address;
}

std::filesystem::path file_holding(const void* address) {
  Dl_info symbol{};
  link_map* library = nullptr;
  if (dladdr1(address, &symbol, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) == 0) {
    fail("internal error: an address lies in no loaded library");
  }
  // The program itself is the one without a name.
  if (*library->l_name == '\0') return std::filesystem::read_symlink("/proc/self/exe");
  // The name may be relative to a working folder that the process has left since. The origin is absolute.
  std::array<char, PATH_MAX> origin{};
  if (dlinfo(library, RTLD_DI_ORIGIN, origin.data()) != 0) fail("{}: {}", library->l_name, dlerror());
  return std::filesystem::weakly_canonical(origin.data() / std::filesystem::path(library->l_name).filename());
}

}  // namespace trivet
