#include "engine/run/step_inputs.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace trivet {
namespace {

/// Each array has room for one entry more than there are tokens, and starts on a multiple of 16 bytes.
size_t array_bytes(int tokens) { return round_up(sizeof(int32_t) * (tokens + 1), 16); }

size_t array_offset(const StepShape& shape, StepArray name) {
  return static_cast<size_t>(name) * array_bytes(shape.tokens);
}

}  // namespace

StepInputs::StepInputs(const Capacity& capacity, int input_width, StageMemory& memory)
    : page_table_stride_(capacity.pages_per_sequence()),
      ring_pages_(capacity.ring_pages()),
      arrays_(memory.mirrored(kStepArrays * array_bytes(capacity.micro_batch))),
      input_rows_(input_width > 0 ? memory.pinned(sizeof(float) * capacity.micro_batch * input_width)
                                  : Span{}),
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
  for (int index = 0; index < kStepArrays; ++index) {
    const size_t offset = array_offset(step.shape, static_cast<StepArray>(index));
    std::ranges::copy(step.arrays[index], reinterpret_cast<int32_t*>(arrays_.pinned.data + offset));
  }
  if (input_rows_.size > 0) std::ranges::copy(step.input_rows, input_rows_.as<float>());
  update(page_table_, step, stream, [&](size_t run, int index) { return step.page_lists[run][index]; });
  if (window_table_.device.size == 0) return;
  update(window_table_, step, stream, [&](size_t run, int index) {
    return step[StepArray::Slots][run] * ring_pages_ + index % ring_pages_;
  });
}

void StepInputs::upload(const StepShape& shape, bool is_decode, Stream& stream) const {
  const Mirrored used = arrays_.slice(
      0, is_decode ? array_offset(shape, StepArray::OutputRows) : kStepArrays * array_bytes(shape.tokens));
  stream.copy(used.pinned, used.device);
}

void StepInputs::upload_input_rows(const Span& hidden, Stream& stream) const {
  stream.copy(input_rows_.slice(0, hidden.size), hidden);
}

const int32_t* StepInputs::array(const StepShape& shape, StepArray name) const {
  return reinterpret_cast<const int32_t*>(arrays_.device.data + array_offset(shape, name));
}

RaggedBatch StepInputs::batch(const StepShape& shape) const {
  return {.tokens = shape.tokens,
          .sequences = shape.sequences,
          .longest_run = shape.longest_run,
          .run_starts = array(shape, StepArray::RunStarts),
          .sequence_of = array(shape, StepArray::SequenceOf),
          .positions = array(shape, StepArray::Positions),
          .page_table = page_table_.device.as<int32_t>(),
          .page_table_stride = page_table_stride_,
          .slots = array(shape, StepArray::Slots),
          .rope_positions = shape.has_rope_positions ? array(shape, StepArray::RopePositions) : nullptr,
          .last_visible = shape.has_last_visible ? array(shape, StepArray::LastVisible) : nullptr};
}

RaggedBatch StepInputs::window_batch(const StepShape& shape) const {
  RaggedBatch windowed = batch(shape);
  windowed.page_table = window_table_.device.as<int32_t>();
  return windowed;
}

}  // namespace trivet
