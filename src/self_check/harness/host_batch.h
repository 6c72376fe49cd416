#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "self_check/harness/mirrored_array.h"

namespace trivet {

/// The arrays of a RaggedBatch, built run by run.
class HostBatch {
 public:
  /// The position and the slot of padding, whose run is one token.
  static constexpr int kPadding = -1;

  /// Every run has equally many pages.
  void add_run(int first_position, int tokens, std::span<const int32_t> pages, int slot = 0) {
    for (int i = 0; i < tokens; ++i) {
      sequence_of_.push_back(sequences());
      positions_.push_back(first_position + i);
    }
    run_starts_.push_back(run_starts_.back() + tokens);
    page_table_.insert(page_table_.end(), pages.begin(), pages.end());
    slots_.push_back(slot);
    longest_run_ = std::max(longest_run_, tokens);
  }

  /// Gives each token the RoPE position `of(its position)`. Call it after the last run is added.
  template <class Map>
  void set_rope_positions(const Map& of) {
    rope_positions_.resize(positions_.size());
    std::ranges::transform(positions_, rope_positions_.begin(), of);
  }

  /// Cuts positions into spans of `length`. A token then also sees the later tokens of its span that are in
  /// its run. Call it after the last run is added.
  void set_bidirectional_spans(int length) {
    for (int token = 0; token < tokens(); ++token) {
      const int last_of_run = positions_[run_starts_[sequence_of_[token] + 1] - 1];
      last_visible_.push_back(std::min(positions_[token] / length * length + length - 1, last_of_run));
    }
  }

  int tokens() const { return run_starts_.back(); }
  int sequences() const { return static_cast<int>(slots_.size()); }

  RaggedBatch placed(const Placer& place) const {
    return {.tokens = tokens(),
            .sequences = sequences(),
            .longest_run = longest_run_,
            .run_starts = place(run_starts_),
            .sequence_of = place(sequence_of_),
            .positions = place(positions_),
            .page_table = place(page_table_),
            .page_table_stride = static_cast<int>(page_table_.size()) / sequences(),
            .slots = place(slots_),
            .rope_positions = place(rope_positions_),
            .last_visible = place(last_visible_)};
  }

 private:
  int longest_run_ = 0;
  std::vector<int32_t> run_starts_{0};
  std::vector<int32_t> sequence_of_;
  std::vector<int32_t> positions_;
  std::vector<int32_t> page_table_;
  std::vector<int32_t> slots_;
  std::vector<int32_t> rope_positions_;
  std::vector<int32_t> last_visible_;
};

}  // namespace trivet
