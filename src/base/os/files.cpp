#include "base/os/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <thread>

#include "base/fail.h"

namespace trivet {
namespace {

/// The mode that huggingface_hub gives its lock files, so that the users of a shared cache can lock them.
constexpr mode_t kLockPermissions = 0664;

std::string read_to_end(const Descriptor& file) {
  std::string bytes;
  std::array<char, 65536> chunk{};
  while (const ssize_t count = read(file.number(), chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) file.fail_to("read");
    if (count > 0) bytes.append(chunk.data(), static_cast<size_t>(count));
  }
  return bytes;
}

}  // namespace

std::string read_file(const std::filesystem::path& path) { return read_to_end({path, O_RDONLY}); }

void make_folder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) fail("cannot create the folder {}: {}", path.string(), error.message());
}

Descriptor open_to_append(const std::filesystem::path& path) {
  return {path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW};
}

FileLock::FileLock(const std::filesystem::path& path, const std::function<void()>& waiting) {
  // A holder may delete the file as it leaves, and a lock on a deleted file keeps nobody out.
  do {
    const Descriptor& file = file_.emplace(path, O_RDWR | O_CREAT | O_NOFOLLOW);
    fchmod(file.number(), kLockPermissions);  // It fails for a file that another user made.
    while (flock(file.number(), LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK && errno != EINTR) file.fail_to("lock");
      waiting();
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
  } while (!file_->has_name());
}

}  // namespace trivet
