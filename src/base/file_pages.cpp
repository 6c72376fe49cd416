#include "base/file_pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>

#include "base/arithmetic.h"

namespace trivet {
namespace {

/// Reading one byte can map this much around it, so no less is dropped.
constexpr uintptr_t kLargestPage = uintptr_t{2} << 20;

}  // namespace

FilePages::FilePages() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uintptr_t start = 0;
    uintptr_t end = 0;
    char dash = 0;
    std::string access;
    std::string offset;
    std::string drive;
    uint64_t inode = 0;
    std::istringstream(line) >> std::hex >> start >> dash >> end >> access >> offset >> drive >> std::dec >>
        inode;
    if (access.starts_with("r--") && inode != 0) mappings_.emplace_back(start, end);
  }
}

void FilePages::drop(std::span<const std::byte> bytes) const {
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t end = start + bytes.size();
  for (const auto& [mapping_start, mapping_end] : mappings_) {
    if (start < mapping_start || end > mapping_end) continue;
    const uintptr_t from = std::max(start / kLargestPage * kLargestPage, mapping_start);
    const uintptr_t to = std::min(round_up(end, kLargestPage), mapping_end);
    madvise(const_cast<std::byte*>(bytes.data() - (start - from)), to - from, MADV_DONTNEED);
  }
}

}  // namespace trivet
