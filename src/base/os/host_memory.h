#pragma once

#include <cstddef>
#include <cstdint>

namespace trivet {

struct HostMemory {
  uint64_t total = 0;
  uint64_t available = 0;  ///< without swapping
};

/// The machine's memory, or less if the process's control group or `ulimit -v` has a smaller limit.
HostMemory host_memory();

/// Allocates page-aligned memory, in huge pages where the system has them. Null if there is no room.
std::byte* allocate_pages(size_t bytes);
void release_pages(std::byte* data) noexcept;

}  // namespace trivet
