#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/descriptor.h"
#include "base/fail.h"

namespace trivet {

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(path, O_RDONLY | O_NONBLOCK);
  if (!std::filesystem::is_regular_file(path)) fail("cannot map {}: it is not a regular file", path.string());
  size_ = file.size();
  if (size_ == 0) return;
  address_ = mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.number(), 0);
  if (address_ == MAP_FAILED) file.fail_to("map");
}

MappedFile::~MappedFile() {
  if (address_ != nullptr) munmap(address_, size_);
}

}  // namespace trivet
