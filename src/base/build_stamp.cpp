#include "base/build_stamp.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/stat.h>

#include "base/fail.h"

namespace trivet {

std::string build_stamp(const void* address) {
  Dl_info symbol{};
  link_map* library = nullptr;
  if (dladdr1(address, &symbol, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) == 0) {
    fail("internal error: an address lies in no loaded library");
  }
  // The program itself is the one without a name.
  const char* path = *library->l_name != '\0' ? library->l_name : "/proc/self/exe";
  struct stat file {};
  if (stat(path, &file) != 0) fail("{} was removed while it was in use", path);
  return fmt::format("{}-{}.{:09}", file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

}  // namespace trivet
