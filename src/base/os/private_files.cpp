#include "base/os/private_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/fail.h"

namespace trivet {

void make_private_folder(const std::filesystem::path& path) {
  std::filesystem::path made;
  for (const std::filesystem::path& name : path) {
    made /= name;
    if (mkdir(made.c_str(), S_IRWXU) != 0 && errno != EEXIST)
      fail("cannot create the folder {}: {}", made.string(), std::generic_category().message(errno));
  }
  const Descriptor folder(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  const auto is_private = [&](bool sets_mode) {
    struct stat status {};
    if (fstat(folder.number(), &status) != 0 || status.st_uid != geteuid()) return false;
    return (status.st_mode & ACCESSPERMS) == S_IRWXU || (sets_mode && fchmod(folder.number(), S_IRWXU) == 0);
  };
  // Some file systems accept a mode and ignore it, hence the second look.
  if (!is_private(/*sets_mode=*/true) || !is_private(/*sets_mode=*/false))
    fail("cannot make {} private: it is another user's, or its file system has no permissions",
         path.string());
}

Descriptor create_private_file(const std::filesystem::path& path) {
  return {path, "create",
          [&] { return open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR); }};
}

}  // namespace trivet
