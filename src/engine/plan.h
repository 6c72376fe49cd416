#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/target.h"
#include "models/model.h"

namespace trivet {

/// The sizes that every buffer follows from.
struct Capacity {
  int context = 0;
  int micro_batch = 0;
  int sequences = 0;
  int logit_rows = 0;  ///< how many are computed at once
  TensorType key_type = TensorType::F16;
  TensorType value_type = TensorType::F16;

  /// The most sequences in one step.
  int step_sequences() const;
  int pages_per_sequence() const;
  /// Enough however the context is shared out, though each sequence leaves its last page part empty.
  int pages() const { return pages_per_sequence() + sequences - 1; }
};

/// The part of a model that one device runs.
struct StagePart {
  bool embeds = false;
  int first_layer = 0;
  int layers = 0;
  /// Has the output head, and with it the last layer.
  bool outputs = false;
};

/// Bytes, exactly as they will be allocated.
struct MemoryUse {
  uint64_t weights = 0;
  uint64_t kv_cache = 0;
  uint64_t scratch = 0;
  uint64_t largest_scratch_buffer = 0;
  std::vector<size_t> slabs;
  std::vector<size_t> pinned_slabs;

  uint64_t total() const { return weights + kv_cache + scratch; }
  uint64_t pinned() const;
  uint64_t largest_slab() const;
};

struct StagePlan {
  Target target;
  StagePart part;
  MemoryUse use;
};

struct Plan {
  Capacity capacity;
  /// In the order in which they run.
  std::vector<StagePlan> stages;
  /// What was given up so that the model fits, and how to avoid that. For the user to read.
  std::vector<std::string> notes;
};

/// Measures a stage. Reads no weights, and allocates nothing on the device.
StagePlan plan_stage(const Model& model, const Capacity& capacity, const Target& target, StagePart part);

}  // namespace trivet
