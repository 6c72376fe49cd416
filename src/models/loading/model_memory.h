#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "models/loading/tensor_part.h"
#include "ops/ops.h"

namespace trivet {

/// A matrix as runs of consecutive rows. There are several only if it is too large for one allocation.
using SlicedMatrix = std::vector<Matrix>;

struct KvCache {
  PagedCache keys;
  PagedCache values;
};

/// What a layer remembers of each sequence, in a fixed size. RaggedBatch::slots says which slot is whose.
struct State {
  std::byte* slots = nullptr;
  size_t slot_bytes = 0;  ///< the distance between slots
};

/// What no step goes beyond.
struct StepLimits {
  int tokens = 0;
  int sequences = 0;
  int slots = 0;    ///< of a State
  int context = 0;  ///< the positions of a sequence
};

/// Where a model keeps things. The engine decides on which device, and fills in the weights later.
/// Memory that only measures gives null pointers.
class ModelMemory {
 public:
  virtual ~ModelMemory() = default;

  virtual StepLimits limits() const = 0;

  /// The most rows that one slice of this matrix can have: a multiple of Layout::kRowGroup.
  virtual int max_slice_rows(const TensorPart& part) const = 0;
  /// The same part, asked for twice, gives the same memory.
  virtual SlicedMatrix matrix(const TensorPart& part, int slice_rows) = 0;
  /// As `matrix`, for the routed experts of a layer. They may be left in host memory that the device reads.
  virtual SlicedMatrix experts(const TensorPart& part, int slice_rows, int layer) = 0;
  virtual bool keeps_experts_on_host(int /*layer*/) const { return false; }
  /// As f32, row after row.
  virtual const float* floats(const TensorPart& part) = 0;
  /// The bytes stay as they are until the weights are loaded. The same ones give the same memory.
  virtual const std::byte* constant_bytes(std::span<const std::byte> bytes) = 0;

  virtual KvCache kv_cache(int kv_heads, int head_size) = 0;
  /// Holds only the model's window of each sequence. Ops reach it through Batch::in_window.
  virtual KvCache window_cache(int kv_heads, int head_size) = 0;
  /// `bytes` for each page of the cache, which the batch's page table indexes. They start zeroed.
  virtual std::byte* pages(size_t bytes) = 0;
  virtual State state(size_t bytes) = 0;

  /// Room that holds nothing from one block to the next: blocks that give the same name and size share it.
  /// It is zeroed once, before the first step, so a kernel may keep counters there that it leaves at zero.
  virtual std::byte* scratch(std::string_view name, size_t bytes) = 0;

  /// Scratch for `width` values of each token of a step.
  float* activations(std::string_view name, int width) {
    return reinterpret_cast<float*>(scratch(name, sizeof(float) * limits().tokens * width));
  }

  const float* constants(std::span<const float> values) {
    return reinterpret_cast<const float*>(constant_bytes(std::as_bytes(values)));
  }
};

}  // namespace trivet
