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

void PageTable::clear(Stream& stream) const {
  std::fill_n(table_.pinned.data, table_.pinned.size, std::byte{0});
  stream.zero(table_.device);
}

void PageTable::set(size_t first_entry, std::span<const int32_t> pages) {
  for (size_t i = 0; i < pages.size(); ++i) {
    if (std::exchange(table_.pinned.as<int32_t>()[first_entry + i], pages[i]) == pages[i]) continue;
    first_change_ = std::min(first_change_, first_entry + i);
    end_of_changes_ = std::max(end_of_changes_, first_entry + i + 1);
  }
}

void PageTable::upload(Stream& stream) {
  if (end_of_changes_ == 0) return;
  const Mirrored changes =
      table_.slice(sizeof(int32_t) * first_change_, sizeof(int32_t) * (end_of_changes_ - first_change_));
  stream.copy(changes.pinned, changes.device);
  first_change_ = SIZE_MAX;
  end_of_changes_ = 0;
}

StepInputs::StepInputs(const Capacity& capacity, int input_width, StageMemory& memory)
    : page_table_stride_(capacity.pages_per_sequence()),
      arrays_(memory.mirrored(kStepArrays * array_bytes(capacity.micro_batch))),
      input_rows_(input_width > 0 ? memory.pinned(sizeof(float) * capacity.micro_batch * input_width)
                                  : Span{}),
      page_table_(memory.mirrored(sizeof(int32_t) * capacity.step_sequences() * page_table_stride_)),
      window_table_(capacity.window > 0 ? memory.mirrored(page_table_.on_device().size) : Mirrored{}) {}

void StepInputs::clear(Stream& stream) const {
  page_table_.clear(stream);
  window_table_.clear(stream);
}

void StepInputs::write(const Step& step, Stream& stream) {
  for (int index = 0; index < kStepArrays; ++index) {
    const size_t offset = array_offset(step.shape, static_cast<StepArray>(index));
    std::ranges::copy(step.arrays[index], reinterpret_cast<int32_t*>(arrays_.pinned.data + offset));
  }
  if (input_rows_.size > 0) std::ranges::copy(step.input_rows, input_rows_.as<float>());
  if (step.shape.kind == StepKind::Commit) return;
  for (const auto& [table, rows] : lookups_)
    table->read({step[StepArray::Ids], step[StepArray::RunStarts], step.preceding_ids},
                rows.pinned.as<float>());

  std::span<const int32_t> window_pages = step.window_pages;
  for (size_t run = 0; run < step.page_lists.size(); ++run) {
    page_table_.set(run * page_table_stride_, step.page_lists[run]);
    // The window's other entries keep the pages that they named before, which AttentionOp allows.
    const auto [first, count] = step.window_entries[run];
    window_table_.set(run * page_table_stride_ + first, window_pages.first(count));
    window_pages = window_pages.subspan(count);
  }
  page_table_.upload(stream);
  window_table_.upload(stream);
}

void StepInputs::upload(const StepShape& shape, bool is_decode, Stream& stream) const {
  const Mirrored used = arrays_.slice(
      0, is_decode ? array_offset(shape, StepArray::OutputRows) : kStepArrays * array_bytes(shape.tokens));
  stream.copy(used.pinned, used.device);
  for (const auto& [table, rows] : lookups_) {
    const Mirrored filled = rows.slice(0, sizeof(float) * shape.tokens * table->width());
    stream.copy(filled.pinned, filled.device);
  }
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
          .page_table = page_table_.on_device().as<int32_t>(),
          .page_table_stride = page_table_stride_,
          .slots = array(shape, StepArray::Slots),
          .rope_positions = shape.has_rope_positions ? array(shape, StepArray::RopePositions) : nullptr,
          .last_visible = shape.has_last_visible ? array(shape, StepArray::LastVisible) : nullptr,
          .is_exact = shape.is_exact};
}

AxisPositions StepInputs::grid_positions(const StepShape& shape) const {
  if (!shape.has_rope_grid) return {};
  return {array(shape, StepArray::RopePositions),
          static_cast<int>(array_bytes(shape.tokens) / sizeof(int32_t))};
}

RaggedBatch StepInputs::window_batch(const StepShape& shape) const {
  RaggedBatch windowed = batch(shape);
  windowed.page_table = window_table_.on_device().as<int32_t>();
  return windowed;
}

}  // namespace trivet
