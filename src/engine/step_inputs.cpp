#include "engine/step_inputs.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"

namespace trivet {
namespace {

enum Array : uint8_t { Ids, Positions, SequenceOf, RunStarts, OutputRows, ArrayCount };

/// Each array has room for one entry more than there are tokens, and starts on a multiple of 16 bytes.
size_t array_bytes(int tokens) { return round_up(sizeof(int32_t) * (tokens + 1), 16); }

int32_t* array_in(const Span& block, const StepShape& shape, Array array) {
  return reinterpret_cast<int32_t*>(block.data + array * array_bytes(shape.tokens));
}

}  // namespace

StepInputs::StepInputs(const Capacity& capacity, StageMemory& memory)
    : page_table_stride_(capacity.pages_per_sequence()),
      block_(memory.mirrored(ArrayCount * array_bytes(capacity.micro_batch))),
      page_table_(memory.mirrored(sizeof(int32_t) * capacity.step_sequences() * page_table_stride_)) {}

void StepInputs::clear(Stream& stream) const {
  std::memset(page_table_.pinned.data, 0, page_table_.pinned.size);
  stream.zero(page_table_.device);
}

void StepInputs::write(const Step& step, Stream& stream) const {
  std::ranges::copy(step.ids, array_in(block_.pinned, step.shape, Ids));
  std::ranges::copy(step.positions, array_in(block_.pinned, step.shape, Positions));
  std::ranges::copy(step.sequence_of, array_in(block_.pinned, step.shape, SequenceOf));
  std::ranges::copy(step.run_starts, array_in(block_.pinned, step.shape, RunStarts));
  std::ranges::copy(step.output_rows, array_in(block_.pinned, step.shape, OutputRows));
  update_page_table(step, stream);
}

void StepInputs::update_page_table(const Step& step, Stream& stream) const {
  auto* const table = page_table_.pinned.as<int32_t>();
  const int32_t* first_change = nullptr;
  const int32_t* changes_end = nullptr;
  int32_t* row = table;
  for (const std::span<const int32_t> pages : step.page_lists) {
    const auto [page, entry] = std::mismatch(pages.begin(), pages.end(), row);
    if (page != pages.end()) {
      if (first_change == nullptr) first_change = entry;
      changes_end = std::copy(page, pages.end(), entry);
    }
    row += page_table_stride_;
  }
  if (first_change == nullptr) return;
  const Mirrored changes = page_table_.slice(sizeof(int32_t) * (first_change - table),
                                             sizeof(int32_t) * (changes_end - first_change));
  stream.copy(changes.pinned, changes.device);
}

void StepInputs::upload(const StepShape& shape, Stream& stream) const {
  const Mirrored used = block_.slice(0, ArrayCount * array_bytes(shape.tokens));
  stream.copy(used.pinned, used.device);
}

RaggedBatch StepInputs::batch(const StepShape& shape) const {
  return {.tokens = shape.tokens,
          .sequences = shape.sequences,
          .longest_run = shape.longest_run,
          .run_starts = array_in(block_.device, shape, RunStarts),
          .sequence_of = array_in(block_.device, shape, SequenceOf),
          .positions = array_in(block_.device, shape, Positions),
          .page_table = page_table_.device.as<int32_t>(),
          .page_table_stride = page_table_stride_};
}

const int32_t* StepInputs::ids(const StepShape& shape) const { return array_in(block_.device, shape, Ids); }

const int32_t* StepInputs::output_rows(const StepShape& shape) const {
  return array_in(block_.device, shape, OutputRows);
}

}  // namespace trivet
