#pragma once

#include <cstddef>
#include <utility>

#include "base/arithmetic.h"
#include "device/memory.h"

namespace trivet::kernels {

/// A bump allocator over an op's scratch memory.
class ScratchCutter {
 public:
  explicit ScratchCutter(std::byte* scratch) : next_(scratch) {}

  template <class Value>
  Value* take(size_t count) {
    return reinterpret_cast<Value*>(
        std::exchange(next_, next_ + round_up(count * sizeof(Value), kBufferAlignment)));
  }

  std::byte* rest() const { return next_; }

 private:
  std::byte* next_;
};

}  // namespace trivet::kernels
