#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/run/stage_memory.h"
#include "engine/run/step.h"
#include "models/block.h"

namespace trivet {

/// A page table on a device. Its pinned copy is changed, and then the range of entries that changed is
/// uploaded.
class PageTable {
 public:
  explicit PageTable(const Mirrored& table) : table_(table) {}

  const Span& on_device() const { return table_.device; }
  void clear(Stream& stream) const;
  void set(size_t first_entry, std::span<const int32_t> pages);
  /// If it throws, the next call uploads these changes too.
  void upload(Stream& stream);

 private:
  Mirrored table_;
  size_t first_change_ = SIZE_MAX;
  size_t end_of_changes_ = 0;
};

/// A step's arrays on one device. They lie together, so that one short copy sends them all.
/// The page table stays on the device between steps, and only entries that change are sent.
class StepInputs {
 public:
  /// `input_width` is that of the input rows, or 0 if this device takes none.
  StepInputs(const Capacity& capacity, int input_width, StageMemory& memory);

  /// The rows that the device's blocks asked for are written and sent with the arrays.
  void set_lookups(const std::vector<LookedUpRows>& lookups) { lookups_ = lookups; }
  /// Zeroes the page tables. Must come before the first step.
  void clear(Stream& stream) const;
  /// Puts the step in pinned memory, which no queued copy may still be reading.
  void write(const Step& step, Stream& stream);
  /// Queues the copy of the arrays. It may be recorded.
  void upload(const StepShape& shape, bool is_decode, Stream& stream) const;
  /// Queues the copy of the step's input rows, which fill `hidden`.
  void upload_input_rows(const Span& hidden, Stream& stream) const;

  /// These four point into the device's memory.
  const int32_t* array(const StepShape& shape, StepArray name) const;
  RaggedBatch batch(const StepShape& shape) const;
  RaggedBatch window_batch(const StepShape& shape) const;
  AxisPositions grid_positions(const StepShape& shape) const;

 private:
  int page_table_stride_;
  Mirrored arrays_;
  /// Pinned memory. Empty if this device takes no input rows.
  Span input_rows_;
  std::vector<LookedUpRows> lookups_;
  PageTable page_table_;
  /// Empty if the model has no window.
  PageTable window_table_;
};

}  // namespace trivet
