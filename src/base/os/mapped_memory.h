#pragma once

#include <cstddef>
#include <span>

namespace trivet {

/// Memory that comes straight from the system, and goes back to it with this object. What `free` gets may
/// instead stay with the process.
class MappedMemory {
 public:
  /// Throws std::bad_alloc if there is no room.
  explicit MappedMemory(size_t size);
  MappedMemory(const MappedMemory&) = delete;
  MappedMemory& operator=(const MappedMemory&) = delete;
  ~MappedMemory();

  std::span<std::byte> bytes() { return bytes_; }
  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

/// Gives the system back what `free` has kept, even between allocations that are still in use.
void return_freed_memory();

}  // namespace trivet
