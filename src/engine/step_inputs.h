#pragma once

#include <cstdint>

#include "engine/stage_memory.h"
#include "engine/step.h"

namespace trivet {

/// A step's arrays on one device. They lie in one block, which takes 80 bytes for a single token.
/// The page table stays on the device between steps, and only entries that change are sent.
class StepInputs {
 public:
  StepInputs(const Capacity& capacity, StageMemory& memory);

  /// Comes before the first step.
  void clear(Stream& stream) const;
  /// Puts the step in pinned memory, which no queued copy may still be reading.
  void write(const Step& step, Stream& stream) const;
  /// Queues the copy of the block. It may be recorded.
  void upload(const StepShape& shape, Stream& stream) const;

  RaggedBatch batch(const StepShape& shape) const;
  const int32_t* ids(const StepShape& shape) const;
  const int32_t* output_rows(const StepShape& shape) const;

 private:
  void update_page_table(const Step& step, Stream& stream) const;

  int page_table_stride_;
  Mirrored block_;
  Mirrored page_table_;
};

}  // namespace trivet
