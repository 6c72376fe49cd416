#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <variant>

#include "base/thread_pool.h"
#include "engine/cache/fast_hash.h"
#include "engine/plan/device_budget.h"
#include "models/weights/tensor_part.h"

namespace trivet {

struct MatrixRows {
  const TensorPart* part = nullptr;
  int first = 0;
  int count = 0;
};

/// A place in device or pinned memory, and what belongs there: packed rows, a tensor as f32, or given bytes.
struct WeightSlot {
  Span span;
  std::variant<MatrixRows, TensorPart, std::span<const std::byte>> source;
};

/// Streams weights from the file into their slots. Threads pack one staging buffer while the device copies
/// from another. `advance` is called with the size of each finished batch. Unless `hash` is null, it gets a
/// hash of all the weights as they were read.
void load_weights(const DeviceBudget& budget, std::span<const WeightSlot> slots, ThreadPool& threads,
                  const std::function<void(uint64_t bytes)>& advance, FastHash* hash);

}  // namespace trivet
