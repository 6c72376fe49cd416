#include "base/os/temporary_folder.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "base/fail.h"
#include "base/os/environment.h"

namespace trivet {

TemporaryFolder::TemporaryFolder() {
  const std::string parent = environment_variable("TMPDIR").value_or("/tmp");
  std::string name = parent + "/trivet-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    fail("cannot create a folder in {}: {}; set TMPDIR to another place", parent, std::strerror(errno));
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

}  // namespace trivet
