#include "base/os/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <random>

namespace trivet {
namespace {

/// The name is random, since two containers may share a folder and a process id. It does not contain the
/// file's own name, which may already have the maximum length.
std::filesystem::path temporary_name(const std::filesystem::path& path) {
  using std::filesystem::file_type;
  std::error_code ignored;
  const file_type type = std::filesystem::status(path, ignored).type();
  if (!path.has_filename() || (type != file_type::regular && type != file_type::not_found)) return {};
  std::random_device random;
  return path.parent_path() / fmt::format("trivet-{:08x}{:08x}.partial", random(), random());
}

int open_temporary(const std::filesystem::path& path, const std::filesystem::path& temporary,
                   int permissions) {
  if (temporary.empty()) return open(path.c_str(), O_WRONLY | O_CLOEXEC);
  // A file without a name vanishes even if the process is killed, but not every file system has them.
  const std::filesystem::path folder = temporary.has_parent_path() ? temporary.parent_path() : ".";
  const int unnamed = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, permissions);
  if (unnamed >= 0) return unnamed;
  return open(temporary.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, permissions);
}

void give_name(const Descriptor& file, const std::filesystem::path& name) {
  if (file.has_name()) return;
  const std::string self = fmt::format("/proc/self/fd/{}", file.number());
  if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) file.fail_to("create");
}

/// A private file stays private when it is replaced. Some file systems have no permissions to set.
void keep_permissions(const Descriptor& file) {
  struct stat earlier {};
  if (stat(file.path().c_str(), &earlier) == 0) fchmod(file.number(), earlier.st_mode & ACCESSPERMS);
}

/// A symbolic link, such as a redirected /dev/stdout, stays a link, and its target is replaced.
std::filesystem::path follow_link(const std::filesystem::path& path) {
  std::error_code ignored;
  const bool follows =
      std::filesystem::is_symlink(path, ignored) && std::filesystem::is_regular_file(path, ignored);
  return follows ? std::filesystem::canonical(path) : path;
}

}  // namespace

OutputFile::OutputFile(const std::filesystem::path& path, int permissions)
    : temporary_(temporary_name(follow_link(path))),
      file_(follow_link(path), "write", [&] { return open_temporary(path, temporary_, permissions); }) {}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::commit() {
  if (temporary_.empty()) return;
  keep_permissions(file_);
  file_.sync();
  give_name(file_, temporary_);
  if (std::rename(temporary_.c_str(), file_.path().c_str()) != 0) file_.fail_to("create");
  temporary_.clear();
}

void write_file(const std::filesystem::path& path, std::string_view bytes, int permissions) {
  OutputFile file(path, permissions);
  file.write(bytes);
  file.commit();
}

}  // namespace trivet
