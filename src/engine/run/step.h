#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/cache/sequence.h"
#include "engine/plan/plan.h"

namespace trivet {

/// As a number of candidates: bring back whole rows of logits instead.
inline constexpr int kAllLogits = 0;

/// What a recording of a step fixes.
struct StepShape {
  int tokens = 0;
  int sequences = 0;
  int longest_run = 0;
  int candidates = kAllLogits;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 objects to the code that the compiler generates.
  auto operator<=>(const StepShape&) const = default;
};

/// One trip through the layers, as the host plans it. The arrays are those of a RaggedBatch.
struct Step {
  explicit Step(const Capacity& capacity);

  /// Adds `count` tokens of a sequence, from position `first`. Those from `first_output` on give logits.
  /// `origin` is the caller's own number for the run.
  void add_run(int origin, const Sequence& sequence, int first, int count, int first_output);
  /// For a decode step: the next of a few numbers of sequences, so that few recordings serve all batches.
  int bucket() const;
  void pad_to(int sequences);
  void clear();

  /// Every run is one token, and gives logits.
  bool is_decode() const { return shape.longest_run == 1 && output_rows.size() == page_lists.size(); }

  StepShape shape;
  /// The positions of the longest sequence, this step's included.
  int depth = 0;
  std::vector<Token> ids;
  std::vector<int32_t> positions;
  std::vector<int32_t> sequence_of;
  std::vector<int32_t> run_starts;
  std::vector<int32_t> output_rows;
  std::vector<Token> output_ids;
  std::vector<int32_t> slots;
  /// These two have one entry for each run that is not padding.
  std::vector<int32_t> origins;
  std::vector<std::span<const int32_t>> page_lists;

 private:
  void add_token(Token id, int position);
  void end_run(int slot);
};

}  // namespace trivet
