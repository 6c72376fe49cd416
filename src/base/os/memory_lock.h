#pragma once

namespace trivet {

/// Keeps the memory that the process uses now from being swapped out. Warns if the system does not allow it.
void lock_memory();

}  // namespace trivet
