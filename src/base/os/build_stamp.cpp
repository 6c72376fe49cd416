#include "base/os/build_stamp.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include "base/fail.h"
#include "base/os/shared_library.h"

namespace trivet {

std::string build_stamp(const void* address) {
  const std::string path = file_holding(address);
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) fail("{} was removed while it was in use", path);
  return fmt::format("{}-{}.{:09}", file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

}  // namespace trivet
