#include "base/os/host_memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <string>

#include "base/os/control_group.h"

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

/// What `ulimit -v` still allows.
uint64_t address_space_left() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return UINT64_MAX;
  uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return limit.rlim_cur - std::min<uint64_t>(limit.rlim_cur, pages * sysconf(_SC_PAGESIZE));
}

}  // namespace

HostMemory host_memory() {
  const auto total = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const ControlGroupLimits limits = control_group_limits();
  return {std::min(total, limits.memory),
          std::min({available_bytes(total), limits.free_memory, address_space_left()})};
}

std::byte* allocate_pages(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t alignment = bytes >= kHugePage ? kHugePage : sysconf(_SC_PAGESIZE);
  void* data = nullptr;
  // Unlike mmap, this lets AddressSanitizer see a read past the end.
  if (posix_memalign(&data, alignment, std::max<size_t>(bytes, 1)) != 0) return nullptr;
  if (bytes >= kHugePage) madvise(data, bytes, MADV_HUGEPAGE);  // Only advice: small pages work too.
  return static_cast<std::byte*>(data);
}

void release_pages(std::byte* data) noexcept { std::free(data); }

}  // namespace trivet
