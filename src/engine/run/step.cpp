#include "engine/run/step.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "models/weights/token_lookup.h"

namespace trivet {
namespace {

using enum StepArray;

/// Smaller batches are not padded, since there a padding row would be a large share of the step.
constexpr int kBucketSize = 8;

}  // namespace

Step::Step(const Capacity& capacity) {
  for (std::vector<int32_t>& array : arrays) array.reserve(capacity.micro_batch + 1);
  preceding_ids.reserve(static_cast<size_t>(capacity.step_sequences()) * StepTokens::kPreceding);
  origins.reserve(capacity.step_sequences());
  page_lists.reserve(capacity.step_sequences());
  window_entries.reserve(capacity.step_sequences());
  window_pages.reserve(static_cast<size_t>(capacity.step_sequences()) * capacity.window_pages_per_sequence());
  clear();
}

void Step::add_token(Token id, int position, int rope_position, int last_visible) {
  (*this)[Ids].push_back(id);
  (*this)[Positions].push_back(position);
  (*this)[RopePositions].push_back(rope_position);
  (*this)[LastVisible].push_back(last_visible);
  (*this)[SequenceOf].push_back(shape.sequences);
  (*this)[LastInWindow].push_back(position);
  (*this)[Segments].push_back(0);
  shape.has_rope_positions = shape.has_rope_positions || rope_position != position;
  shape.has_last_visible = shape.has_last_visible || last_visible != position;
  ++shape.tokens;
}

void Step::end_run(int slot) {
  (*this)[Slots].push_back(slot);
  shape.longest_run = std::max(shape.longest_run, shape.tokens - (*this)[RunStarts].back());
  (*this)[RunStarts].push_back(shape.tokens);
  ++shape.sequences;
}

void Step::add(int origin, const TokenRun& run, Range tokens) {
  const Sequence& sequence = *run.sequence;
  const int start = sequence.size() - static_cast<int>(run.tokens.size());
  for (int index = tokens.first; index < tokens.first + tokens.count; ++index) {
    const int position = start + index;
    const Token id = run.tokens[index];
    if (position >= sequence.size() - run.predictions || (index == 0 && run.predicts_at_first)) {
      (*this)[OutputRows].push_back(shape.tokens);
      (*this)[OutputIds].push_back(id);
    }
    add_token(id, position,
              run.rope_positions.empty() ? position + sequence.rope_shift() : run.rope_positions[index],
              run.is_bidirectional ? sequence.size() - 1 : position);
    (*this)[LastInWindow].back() = std::min(position + run.lookahead, (*this)[LastVisible].back());
    if (position >= sequence.size() - run.second_segment) (*this)[Segments].back() = 1;
  }
  const size_t width = run.input_rows.size() / run.tokens.size();
  const std::span<const float> rows = run.input_rows.subspan(tokens.first * width, tokens.count * width);
  input_rows.insert(input_rows.end(), rows.begin(), rows.end());
  shape.has_input_rows = !rows.empty();
  shape.has_rope_grid = !run.rope_rows.empty();
  for (int index = tokens.first; shape.has_rope_grid && index < tokens.first + tokens.count; ++index) {
    (*this)[RopeRows].push_back(run.rope_rows[index]);
    (*this)[RopeColumns].push_back(run.rope_columns[index]);
  }

  for (int back = StepTokens::kPreceding; back > 0; --back) {
    const int position = start + tokens.first - back;
    preceding_ids.push_back(position >= 0 ? sequence.tokens()[position] : StepTokens::kNone);
  }
  end_run(sequence.slot());
  origins.push_back(origin);
  page_lists.push_back(sequence.pages());
  const PageList& window = sequence.window();
  window_entries.push_back({window.first(), window.size()});
  window_pages.insert(window_pages.end(), window.pages().begin(), window.pages().end());
  max_length = std::max(max_length, start + tokens.first + tokens.count);
}

int Step::bucket() const {
  return shape.sequences <= kBucketSize ? shape.sequences : round_up(shape.sequences, kBucketSize);
}

void Step::pad_to(int sequences) {
  while (shape.sequences < sequences) {
    add_token(0, -1, -1, -1);
    preceding_ids.insert(preceding_ids.end(), StepTokens::kPreceding, StepTokens::kNone);
    end_run(-1);
  }
}

void Step::commit(std::span<const TokenRun> runs, std::span<const int> kept) {
  const auto add_run = [this](int slot, int tokens) {
    shape.tokens += tokens;
    end_run(slot);
  };
  const auto sequences = static_cast<int>(runs.size());
  for (int i = 0; i < sequences; ++i) {
    add_run(runs[i].sequence->slot(), kept[i]);
    if (const int rejected = static_cast<int>(runs[i].tokens.size()) - kept[i]; rejected > 0)
      add_run(-1, rejected);
  }
  // The shape does not depend on what was accepted, so that one recording serves every outcome.
  while (shape.sequences < std::min(2 * sequences, shape.tokens)) add_run(-1, 0);
  shape.longest_run = shape.tokens - sequences + 1;
  shape.kind = StepKind::Commit;
}

void Step::clear() {
  for (std::vector<int32_t>& array : arrays) array.clear();
  (*this)[RunStarts].push_back(0);
  input_rows.clear();
  preceding_ids.clear();
  origins.clear();
  page_lists.clear();
  window_entries.clear();
  window_pages.clear();
  shape = {};
  max_length = 0;
}

}  // namespace trivet
