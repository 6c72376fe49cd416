#include "engine/run/step.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace trivet {
namespace {

/// Smaller batches are their own buckets, since there a padding row costs a large share of the step.
constexpr int kBucketSize = 8;

}  // namespace

Step::Step(const Capacity& capacity) {
  for (auto* array :
       {&ids, &positions, &sequence_of, &run_starts, &output_rows, &output_ids, &slots, &origins})
    array->reserve(capacity.micro_batch + 1);
  page_lists.reserve(capacity.step_sequences());
  clear();
}

void Step::add_token(Token id, int position) {
  ids.push_back(id);
  positions.push_back(position);
  sequence_of.push_back(shape.sequences);
  ++shape.tokens;
}

void Step::end_run(int slot) {
  slots.push_back(slot);
  shape.longest_run = std::max(shape.longest_run, shape.tokens - run_starts.back());
  run_starts.push_back(shape.tokens);
  ++shape.sequences;
}

void Step::add_run(int origin, const Sequence& sequence, int first, int count, int first_output) {
  for (int position = first; position < first + count; ++position) {
    if (position >= first_output) {
      output_rows.push_back(shape.tokens);
      output_ids.push_back(sequence.tokens()[position]);
    }
    add_token(sequence.tokens()[position], position);
  }
  end_run(sequence.slot());
  origins.push_back(origin);
  page_lists.push_back(sequence.pages());
  depth = std::max(depth, first + count);
}

int Step::bucket() const {
  return shape.sequences <= kBucketSize ? shape.sequences : round_up(shape.sequences, kBucketSize);
}

void Step::pad_to(int sequences) {
  while (shape.sequences < sequences) {
    add_token(0, -1);
    end_run(-1);
  }
}

void Step::clear() {
  for (auto* array : {&ids, &positions, &sequence_of, &output_rows, &output_ids, &slots, &origins})
    array->clear();
  run_starts.assign(1, 0);
  page_lists.clear();
  shape = {};
  depth = 0;
}

}  // namespace trivet
