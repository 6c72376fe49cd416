// Feeds several sequences to the ops of compressed attention in ragged steps, over shuffled pages and slots.
#pragma once

#include <algorithm>

#include "ops/compressed.h"
#include "self_check/harness/host_batch.h"

namespace trivet {

/// For each step, the tokens that each sequence adds. In a step of single tokens, a 0 makes a padding row.
using RunSchedule = std::vector<std::vector<int>>;

/// An array of rows for each sequence.
template <class Value>
using BySequence = std::vector<std::vector<Value>>;

/// The random data depends on the sequences' lengths, but not on how they are divided into steps.
class CompressedSteps {
 public:
  static constexpr int kPadding = HostBatch::kPadding;
  /// A NaN, as another sequence may have left in a page.
  static constexpr uint16_t kStaleF16 = 0xFFFF;

  struct Token {
    int sequence;
    int position;
  };

  struct Step {
    RaggedBatch batch;
    std::vector<Token> tokens;
  };

  CompressedSteps(Device& device, Stream& stream, const RunSchedule& schedule, int rotated);

  OpHarness& harness() { return harness_; }
  Random& random() { return random_; }
  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<int>& lengths() const { return lengths_; }
  int sequences() const { return static_cast<int>(lengths_.size()); }
  const Rope& rope() const { return rope_; }
  Rope host_rope() const { return {frequencies_.data(), rope_.dimensions}; }

  BySequence<float> draw(int width, float deviation = 1);
  /// Gives `entries` pages with a random entry for each complete block. They repeat after `period`, if not 0.
  BySequence<float> draw_entries(PagedEntries& entries, int period = 0);
  std::vector<uint16_t> stale_pages(const PagedEntries& shape) const;
  /// Where a value of a sequence's entries, counted through all of them, lies in the pages.
  size_t offset_of(const PagedEntries& shape, int sequence, int value) const;

  /// The rows of a step's tokens. Padding rows get `filling`.
  template <class Value>
  Value* upload(const Step& step, const BySequence<Value>& rows, int width, Value filling) {
    std::vector<Value> values(step.tokens.size() * width, filling);
    auto next = values.begin();
    for (const auto& [sequence, position] : step.tokens) {
      if (position != kPadding) std::copy_n(rows[sequence].begin() + position * width, width, next);
      next += width;
    }
    return harness_.input(values).data();
  }

  template <class Value>
  SequenceSlots<Value> slots(size_t bytes) {
    return {harness_.output(std::vector<Value>(bytes / sizeof(Value) * sequences())).data(), bytes};
  }

 private:
  void add_step(const std::vector<int>& runs);

  OpHarness harness_;
  Random random_;
  std::vector<Step> steps_;
  std::vector<int> lengths_;
  std::vector<int32_t> pages_;
  int pages_each_ = 0;
  std::vector<float> frequencies_;
  Rope rope_;
};

}  // namespace trivet
