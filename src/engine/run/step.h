#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/plan/plan.h"
#include "engine/run/token_run.h"

namespace trivet {

/// In place of a number of top logits: asks for whole rows.
inline constexpr int kAllLogits = 0;

/// The arrays that a step sends to each device. None has more entries than one past the step's tokens.
enum class StepArray : uint8_t {
  // For each token. RaggedBatch explains these, and those for each run.
  Ids,
  Positions,
  RopePositions,
  RopeRows,  ///< this and the next are empty without StepShape::has_rope_grid
  RopeColumns,
  LastVisible,
  SequenceOf,
  // For each token, as in Pass.
  LastInWindow,
  Segments,
  // For each run.
  RunStarts,
  Slots,
  // For each token whose output is wanted: its row in the step, and its id. A decode step leaves these out.
  OutputRows,
  OutputIds,
};
inline constexpr int kStepArrays = static_cast<int>(StepArray::OutputIds) + 1;

enum class StepKind : uint8_t {
  Plain,
  /// A decode step whose runs may have several tokens: the last of a reply, and a draft.
  Verify,
  /// Runs no block. It gives recurrent state the tokens of the last Verify step that were accepted.
  Commit,
  /// These two run only the draft head, on one token of each sequence. See DraftHead::guess.
  FirstGuess,
  NextGuess,
};

/// All that the ops of a step depend on, apart from its arrays. Decode steps of one shape share a recording.
struct StepShape {
  StepKind kind = StepKind::Plain;
  bool is_exact = false;  ///< as in RaggedBatch
  int tokens = 0;
  int sequences = 0;
  int longest_run = 0;
  int top_logits = kAllLogits;
  /// Whether RopePositions and LastVisible differ from Positions. If not, the kernels need not read them.
  bool has_rope_positions = false;
  bool has_last_visible = false;
  bool has_input_rows = false;
  bool has_rope_grid = false;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 objects to the code that the compiler generates.
  auto operator<=>(const StepShape&) const = default;
};

/// One forward pass, as the host plans it: a run of tokens for each of several sequences.
struct Step {
  explicit Step(const Capacity& capacity);

  /// Adds some tokens of a run that has been appended to its sequence. `origin` is the caller's number for
  /// the run. Either all runs of a step have input rows, or none has.
  void add(int origin, const TokenRun& run, Range tokens);
  /// For a decode step: the number of sequences to pad it to, so that a few recordings serve all batches.
  int bucket() const;
  void pad_to(int sequences);
  /// Makes this empty step the Commit of a Verify step with these runs, each of which keeps some tokens.
  void commit(std::span<const TokenRun> runs, std::span<const int> kept);
  void clear();

  /// Whether the step is recorded. A plain one is if every run is one token, whose output is wanted.
  bool is_decode() const {
    if (shape.kind != StepKind::Plain) return true;
    return shape.longest_run == 1 && !shape.has_input_rows &&
           (*this)[StepArray::OutputRows].size() == page_lists.size();
  }

  std::vector<int32_t>& operator[](StepArray name) { return arrays[static_cast<int>(name)]; }
  const std::vector<int32_t>& operator[](StepArray name) const { return arrays[static_cast<int>(name)]; }

  StepShape shape;
  /// The positions of the longest sequence, this step's included.
  int max_length = 0;
  std::array<std::vector<int32_t>, kStepArrays> arrays;
  std::vector<float> input_rows;
  /// As in StepTokens. They stay on the host.
  std::vector<int32_t> preceding_ids;
  /// For each run that is not padding: the caller's number for it, and its sequence's page table.
  std::vector<int32_t> origins;
  std::vector<std::span<const int32_t>> page_lists;
  /// For each such run, the entries of its window's page table that it holds, and their pages, run after run.
  /// They are copies, since a sequence's window slides on while its earlier steps are still in the pipeline.
  std::vector<Range> window_entries;
  std::vector<int32_t> window_pages;

 private:
  void add_token(Token id, int position, int rope_position, int last_visible);
  void end_run(int slot);
};

}  // namespace trivet
