#include "base/host_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

#include "base/control_group.h"

namespace trivet {
namespace {

uint64_t available_bytes(uint64_t otherwise) {
  std::ifstream file("/proc/meminfo");
  std::string key;
  for (uint64_t kibibytes = 0; file >> key >> kibibytes;) {
    if (key == "MemAvailable:") return kibibytes * 1024;
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return otherwise;
}

/// The system maps no empty range.
size_t mapped_bytes(size_t bytes) { return std::max<size_t>(bytes, 1); }

}  // namespace

HostMemory host_memory() {
  const auto total = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const ControlGroupLimits limits = control_group_limits();
  return {std::min(total, limits.memory), std::min(available_bytes(total), limits.free_memory)};
}

std::byte* allocate_pages(size_t bytes) {
  void* data = mmap(nullptr, mapped_bytes(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  madvise(data, bytes, MADV_HUGEPAGE);  // Only advice: small pages work too.
  return static_cast<std::byte*>(data);
}

void release_pages(std::byte* data, size_t bytes) noexcept { munmap(data, mapped_bytes(bytes)); }

}  // namespace trivet
