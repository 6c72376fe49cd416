#include "base/file_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>

namespace trivet {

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
  const auto holds_them = [&](const auto& mapping) {
    return mapping.first <= start && start + bytes.size() <= mapping.second;
  };
  if (std::ranges::none_of(mappings_, holds_them)) return;
  const size_t lead = start % static_cast<size_t>(sysconf(_SC_PAGESIZE));
  madvise(const_cast<std::byte*>(bytes.data() - lead), lead + bytes.size(), MADV_DONTNEED);
}

}  // namespace trivet
