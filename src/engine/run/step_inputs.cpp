#include "engine/run/step_inputs.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace trivet {
namespace {

/// A decode step needs only those before OutputRows.
enum Array : uint8_t { Ids, Positions, SequenceOf, RunStarts, Slots, OutputRows, OutputIds, ArrayCount };

/// Each array has room for one entry more than there are tokens, and starts on a multiple of 16 bytes.
size_t array_bytes(int tokens) { return round_up(sizeof(int32_t) * (tokens + 1), 16); }

int32_t* array_in(const Span& block, const StepShape& shape, Array array) {
  return reinterpret_cast<int32_t*>(block.data + array * array_bytes(shape.tokens));
}

}  // namespace

StepInputs::StepInputs(const Capacity& capacity, StageMemory& memory)
    : page_table_stride_(capacity.pages_per_sequence()),
      ring_pages_(capacity.ring_pages()),
      block_(memory.mirrored(ArrayCount * array_bytes(capacity.micro_batch))),
      page_table_(memory.mirrored(sizeof(int32_t) * capacity.step_sequences() * page_table_stride_)),
      window_table_(capacity.window > 0 ? memory.mirrored(page_table_.device.size) : Mirrored{}) {}

void StepInputs::clear(Stream& stream) const {
  for (const Mirrored& table : {page_table_, window_table_}) {
    std::fill_n(table.pinned.data, table.pinned.size, std::byte{0});
    stream.zero(table.device);
  }
}

template <class PageOf>
void StepInputs::update(const Mirrored& table, const Step& step, Stream& stream, PageOf page_of) const {
  size_t first_change = SIZE_MAX;
  size_t last_change = 0;
  for (size_t run = 0; run < step.page_lists.size(); ++run) {
    for (size_t index = 0; index < step.page_lists[run].size(); ++index) {
      const size_t place = run * page_table_stride_ + index;
      const int32_t page = page_of(run, static_cast<int>(index));
      if (std::exchange(table.pinned.as<int32_t>()[place], page) == page) continue;
      first_change = std::min(first_change, place);
      last_change = place;
    }
  }
  if (first_change > last_change) return;
  const Mirrored changes =
      table.slice(sizeof(int32_t) * first_change, sizeof(int32_t) * (last_change + 1 - first_change));
  stream.copy(changes.pinned, changes.device);
}

void StepInputs::write(const Step& step, Stream& stream) const {
  const auto put = [&](const std::vector<int32_t>& values, Array array) {
    std::ranges::copy(values, array_in(block_.pinned, step.shape, array));
  };
  put(step.ids, Ids);
  put(step.positions, Positions);
  put(step.sequence_of, SequenceOf);
  put(step.run_starts, RunStarts);
  put(step.slots, Slots);
  put(step.output_rows, OutputRows);
  put(step.output_ids, OutputIds);
  update(page_table_, step, stream, [&](size_t run, int index) { return step.page_lists[run][index]; });
  if (window_table_.device.size == 0) return;
  update(window_table_, step, stream,
         [&](size_t run, int index) { return step.slots[run] * ring_pages_ + index % ring_pages_; });
}

void StepInputs::upload(const StepShape& shape, bool is_decode, Stream& stream) const {
  const Mirrored used = block_.slice(0, (is_decode ? OutputRows : ArrayCount) * array_bytes(shape.tokens));
  stream.copy(used.pinned, used.device);
}

Batch StepInputs::batch(const StepShape& shape) const {
  const RaggedBatch whole{.tokens = shape.tokens,
                          .sequences = shape.sequences,
                          .longest_run = shape.longest_run,
                          .run_starts = array_in(block_.device, shape, RunStarts),
                          .sequence_of = array_in(block_.device, shape, SequenceOf),
                          .positions = array_in(block_.device, shape, Positions),
                          .page_table = page_table_.device.as<int32_t>(),
                          .page_table_stride = page_table_stride_,
                          .slots = array_in(block_.device, shape, Slots)};
  Batch batch{whole, whole};
  batch.in_window.page_table = window_table_.device.as<int32_t>();
  return batch;
}

const int32_t* StepInputs::ids(const StepShape& shape) const { return array_in(block_.device, shape, Ids); }

const int32_t* StepInputs::output_rows(const StepShape& shape) const {
  return array_in(block_.device, shape, OutputRows);
}

const int32_t* StepInputs::output_ids(const StepShape& shape) const {
  return array_in(block_.device, shape, OutputIds);
}

}  // namespace trivet
