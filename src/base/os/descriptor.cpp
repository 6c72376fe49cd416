#include "base/os/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/fail.h"

namespace trivet {
namespace {

/// A program started with a standard stream closed would otherwise print into the first file that it opens.
int above_standard_streams(int number) {
  if (number < 0 || number > STDERR_FILENO) return number;
  const int moved = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(number);
  return moved;
}

struct stat status_of(const Descriptor& file) {
  struct stat status {};
  if (fstat(file.number(), &status) != 0) file.fail_to("examine");
  return status;
}

}  // namespace

Descriptor::Descriptor(std::filesystem::path path, std::string_view verb, const std::function<int()>& opener)
    : path_(std::move(path)), number_(above_standard_streams(opener())) {
  if (number_ < 0) fail_to(verb);
}

Descriptor::Descriptor(const std::filesystem::path& path, int flags)
    : Descriptor(path, "open", [&] { return open(path.c_str(), flags | O_CLOEXEC, kNewFilePermissions); }) {}

Descriptor::~Descriptor() { close(number_); }

uint64_t Descriptor::size() const { return static_cast<uint64_t>(status_of(*this).st_size); }

bool Descriptor::has_name() const { return status_of(*this).st_nlink > 0; }

void Descriptor::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_to("write");
    if (written > 0) bytes = bytes.subspan(static_cast<size_t>(written));
  }
}

void Descriptor::sync() const {
  if (fsync(number_) != 0) fail_to("write");
}

void Descriptor::fail_to(std::string_view verb) const {
  const int cause = errno;
  const bool is_full = cause == ENOSPC || cause == EDQUOT;
  fail("cannot {} {}: {}{}", verb, path_.string(), std::generic_category().message(cause),
       is_full ? "; free some space and try again" : "");
}

}  // namespace trivet
