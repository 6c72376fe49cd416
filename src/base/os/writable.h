#pragma once

#include <chrono>
#include <cstdio>

namespace trivet {

/// Waits until a line can be written to the stream without blocking. Returns false if that takes longer.
bool becomes_writable(std::FILE* stream, std::chrono::milliseconds patience);

}  // namespace trivet
