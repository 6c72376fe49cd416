#include "base/os/access.h"

#include <unistd.h>

namespace trivet {

bool may_read_and_write(const std::filesystem::path& path) { return access(path.c_str(), R_OK | W_OK) == 0; }

}  // namespace trivet
