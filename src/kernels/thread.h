// The portable language of the GPU kernels. It uses SYCL's terms: a work-group is CUDA's block, a sub-group
// is a warp or a wave, a lane is one of its threads, and local memory is shared memory.
//
// A kernel is a copyable struct with a constant `kThreads`, the size of its work-groups, and a call operator
// that takes the backend's thread context T.
//
// A kernel that sets `kOverlapsPrevious` may start while the one before it still runs (programmatic dependent
// launch). It must call `wait_for_previous` before it touches anything that a kernel writes. Weights and the
// arrays of a RaggedBatch are written by copies, so it may read those earlier.
//
// A kernel that sets `kAnySize` is given its number of threads at each launch.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include "base/arithmetic.h"
#include "device/launch_shape.h"

// A backend whose compiler needs device functions marked defines this first.
#ifndef TRIVET_DEVICE
#define TRIVET_DEVICE __attribute__((always_inline)) inline
#endif

namespace trivet::kernels {

/// Values that move in one load or store.
template <class Value, int kCount>
struct alignas(sizeof(Value) * kCount) Pack {
  std::array<Value, kCount> values;

  constexpr Value& operator[](int i) { return values[i]; }
  constexpr const Value& operator[](int i) const { return values[i]; }
};

using Words2 = Pack<uint32_t, 2>;
using Words4 = Pack<uint32_t, 4>;
using Floats2 = Pack<float, 2>;
using Floats4 = Pack<float, 4>;
using Floats8 = std::array<float, 8>;

struct Grid {
  int x = 1;
  int y = 1;
  int z = 1;
};

/// The parts of a GPU that each run whole work-groups: Xe cores, compute units or multiprocessors.
struct Cores {
  int count = 1;
  int threads = 256;        ///< how many threads keep a core busy while it streams weights
  int largest_group = 256;  ///< in threads
  size_t local_bytes = 0;   ///< the local memory that the work-groups on a core share
};

/// Where kernels are launched. Each backend derives its own.
struct Queue {
  int resident_groups = 1;  ///< how many large work-groups keep the device busy
  size_t local_bytes = 0;   ///< the most local memory that a work-group can have
  bool prefetches = false;  ///< whether `prefetch` does anything
  Cores cores;
  LaunchShape shape;
};

template <class Kernel>
concept AnySize = Kernel::kAnySize;

/// How many of a kernel's work-groups must fit on one multiprocessor. It bounds their registers.
template <class Kernel>
constexpr int groups_per_unit() {
  if constexpr (requires { Kernel::kGroupsPerUnit; }) return Kernel::kGroupsPerUnit;
  return 1;
}

/// The primitives that a backend provides.
template <class T>
concept Thread = requires(const T t, uint32_t word, float real, const std::byte* memory, const Words4* words,
                          int* counter) {
  { T::kLanes } -> std::convertible_to<int>;             // the width of a sub-group
  { T::kMatvecThreads } -> std::convertible_to<int>;     // the size of a large work-group
  { T::kLoadRegisters } -> std::convertible_to<int>;     // the words that a lane may have in flight
  { t.id() } -> std::same_as<int>;                       // within the work-group
  { t.group() } -> std::same_as<Grid>;                   // the work-group's place in the grid
  { t.local() } -> std::same_as<std::byte*>;             // local memory, aligned to 16 bytes
  {t.barrier()};                                         // orders the group's local and global accesses
  {t.local_barrier()};                                   // orders its local accesses alone
  { t.shuffle_xor(word, 1) } -> std::same_as<uint32_t>;  // the whole sub-group takes part
  { t.count(counter) } -> std::same_as<int>;             // atomic increment that acquires and releases
  {t.wait_for_previous()};
  { T::stream(words) } -> std::same_as<Words4>;     // loads weights that are read once
  {T::prefetch(memory, 16)};                        // asks for a range in the last-level cache
  { T::dot4(word, word, 0) } -> std::same_as<int>;  // four signed bytes each, added to a sum
  { T::unpack_f16(word) } -> std::same_as<Floats2>;
  { T::pack_f16(real, real) } -> std::same_as<uint32_t>;
  { T::fma(real, real, real) } -> std::same_as<float>;
  { T::max(real, real) } -> std::same_as<float>;     // ignores a NaN
  { T::divide(real, real) } -> std::same_as<float>;  // may give 0 for a divisor above 2^126
  { T::exp2(real) } -> std::same_as<float>;
  { T::rsqrt(real) } -> std::same_as<float>;
  { T::cos_sin(real) } -> std::same_as<Floats2>;  // for angles from -pi to pi
};

template <class Value>
constexpr const Value& element(const std::byte* memory, int index) {
  return reinterpret_cast<const Value*>(memory)[index];
}

template <class Value>
constexpr Value& element(std::byte* memory, int index) {
  return reinterpret_cast<Value*>(memory)[index];
}

/// The start of a row of an array that may have more than 2^31 elements.
template <class Value>
constexpr Value* row_at(Value* rows, int row, int stride) {
  return rows + static_cast<int64_t>(row) * stride;
}

}  // namespace trivet::kernels
