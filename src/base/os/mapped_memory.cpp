#include "base/os/mapped_memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <new>

namespace trivet {

MappedMemory::MappedMemory(size_t size) {
  if (size == 0) return;
  void* const data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  madvise(data, size, MADV_HUGEPAGE);  // Only advice: small pages work too.
  bytes_ = {static_cast<std::byte*>(data), size};
}

MappedMemory::~MappedMemory() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void return_freed_memory() { malloc_trim(0); }

}  // namespace trivet
