#pragma once

#include <cstdint>

#include "engine/run/stage_memory.h"
#include "engine/run/step.h"
#include "models/layer.h"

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
  void upload(const StepShape& shape, bool is_decode, Stream& stream) const;

  Batch batch(const StepShape& shape) const;
  const int32_t* ids(const StepShape& shape) const;
  const int32_t* output_rows(const StepShape& shape) const;
  const int32_t* output_ids(const StepShape& shape) const;

 private:
  /// Makes the table hold page_of(run, index) for each page of each run.
  template <class PageOf>
  void update(const Mirrored& table, const Step& step, Stream& stream, PageOf page_of) const;

  int page_table_stride_;
  int ring_pages_;
  Mirrored block_;
  Mirrored page_table_;
  /// Empty if the model has no window.
  Mirrored window_table_;
};

}  // namespace trivet
