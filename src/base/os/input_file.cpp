#include "base/os/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/fail.h"

namespace trivet {

// Without O_NONBLOCK, opening a pipe would wait for a writer.
InputFile::InputFile(const std::filesystem::path& path)
    : file_(path, O_RDONLY | O_NONBLOCK), opened_(current_version()) {}

void InputFile::read(uint64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = pread(file_.number(), out.data(), out.size(), static_cast<off_t>(offset));
    if (count == 0) break;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) file_.fail_to("read");
    offset += static_cast<uint64_t>(count);
    out = out.subspan(static_cast<size_t>(count));
  }
  // A write sets the file's times before its bytes, so looking after the read misses none.
  if (!out.empty() || has_changed()) {
    fail("{} changed while it was being read; try again when nothing is writing to it", path().string());
  }
}

void InputFile::prefetch(uint64_t offset, uint64_t bytes) const {
  posix_fadvise(file_.number(), static_cast<off_t>(offset), static_cast<off_t>(bytes), POSIX_FADV_WILLNEED);
}

std::string InputFile::version() const {
  return fmt::format("{} {} {}", opened_.size, opened_.modified, opened_.status_changed);
}

InputFile::Version InputFile::current_version() const {
  struct stat status {};
  if (fstat(file_.number(), &status) != 0) file_.fail_to("examine");
  if (!S_ISREG(status.st_mode)) fail("cannot read {}: it is not a regular file", path().string());
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
  };
  return {static_cast<uint64_t>(status.st_size), nanoseconds(status.st_mtim), nanoseconds(status.st_ctim),
          status.st_nlink};
}

bool InputFile::has_changed() const {
  const Version now = current_version();
  // A writer can restore mtime, but not ctime. Deleting or replacing the file also changes ctime, but leaves
  // our bytes alone; the link count tells that case apart.
  return now.size != opened_.size || now.modified != opened_.modified ||
         (now.status_changed != opened_.status_changed && now.links == opened_.links);
}

}  // namespace trivet
