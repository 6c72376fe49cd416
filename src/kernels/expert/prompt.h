// Experts for prompts, as grouped matmuls by the kernel table's matmul. That only stores its sums. Biases,
// the activation and the routing weights are left to two small kernels, so that it needs no variants for
// them.
#pragma once

#include "kernels/expert/sorting.h"
#include "kernels/expert/staging.h"
#include "kernels/kernel_table.h"
#include "kernels/scratch_cutter.h"

namespace trivet::kernels {

/// A work-group of the two kernels takes kCount values of a row, a few for each thread.
struct RowPiece {
  static constexpr int kThreads = 128;
  static constexpr int kEach = 4;
  static constexpr int kCount = kThreads * kEach;

  template <Thread T, class Visit>
  static TRIVET_DEVICE void for_each(const T& t, int columns, Visit visit) {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int column = t.group().y * kCount + i * kThreads + t.id();
      if (column < columns) visit(i, column);
    }
  }
};

/// Replaces the gates by the hidden values. The grid is (choices, pieces).
template <Thread T>
struct ActivateExperts {
  static constexpr int kThreads = RowPiece::kThreads;

  BankChoices choices;
  const int* row_of;  ///< null if choice i is row i
  ExpertBank bank;
  Activation activation;
  float* gates;
  const float* ups;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int expert = choices.at(t.group().x).expert;
    if (expert == BankChoices::kElsewhere) return;
    const int row = row_of != nullptr ? row_of[t.group().x] : t.group().x;
    float* gate = row_at(gates, row, bank.hidden());
    const float* up = row_at(ups, row, bank.hidden());
    std::array<Floats2, RowPiece::kEach> pairs{};
    RowPiece::for_each(t, bank.hidden(), [&](int i, int column) {
      pairs[i][0] = gate[column] + bias_of(bank.gate, expert, column);
      if (bank.is_gated()) pairs[i][1] = up[column] + bias_of(bank.up, expert, column);
    });
    RowPiece::for_each(t, bank.hidden(), [&](int i, int column) {
      const float times = bank.is_gated() ? UpClamp::of(activation).apply(pairs[i][1]) : 1.0F;
      gate[column] = activate<T, SiluForm::Product>(activation, pairs[i][0]) * times;
    });
  }
};

/// Adds up a token's results in the order of its choices. The grid is (tokens, pieces).
template <Thread T>
struct CombineExperts {
  static constexpr int kThreads = RowPiece::kThreads;

  BankChoices choices;
  const int* row_of;
  ExpertMatrices down;
  const float* results;
  float* out;
  bool accumulate;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int width = down.first.rows;
    float* own = row_at(out, t.group().x, width);
    std::array<float, RowPiece::kEach> sums{};
    if (accumulate) RowPiece::for_each(t, width, [&](int i, int column) { sums[i] = own[column]; });
    for (int number = t.group().x * choices.slots; number < (t.group().x + 1) * choices.slots; ++number) {
      const ExpertChoice choice = choices.at(number);
      if (choice.expert == BankChoices::kElsewhere) continue;
      const float* result = row_at(results, row_of != nullptr ? row_of[number] : number, width);
      RowPiece::for_each(t, width, [&](int i, int column) {
        sums[i] = T::fma(choice.weight, result[column] + bias_of(down, choice.expert, column), sums[i]);
      });
    }
    RowPiece::for_each(t, width, [&](int i, int column) { own[column] = sums[i]; });
  }
};

inline SortedChoices plan_sorting(const MixExpertsOp& op, ScratchCutter& scratch) {
  const int count = op.tokens * op.chosen;
  TokenGroups groups{.most_groups = std::min(op.routed.count, count),
                     .most_tokens = count,
                     .usual_tokens = ceil_div(count, op.experts)};
  const int rows = count + groups.most_groups * (TokenGroups::kAlignment - 1) + Workspace::kTileTokens;
  groups.tiles = scratch.take<TokenTile>(groups.listed_tiles());
  groups.sources = scratch.take<int>(rows);
  return {BankChoices::routed(op),  count, scratch.take<int>(op.routed.count),
          scratch.take<int>(count), rows,  groups};
}

/// Runs an op that has only a routed or only a shared bank. If the op has a staging buffer, the bank fits
/// into it.
template <Thread T>
void multiply_bank(Queue& queue, const KernelTable& table, Workspace workspace, const MixExpertsOp& op) {
  ScratchCutter scratch(op.scratch);
  const bool is_routed = op.routed.count > 0;
  ExpertBank bank = is_routed ? op.routed : op.shared;
  const SortedChoices sorted =
      is_routed ? plan_sorting(op, scratch)
                : SortedChoices{.choices = BankChoices::shared(op), .count = op.tokens, .rows = op.tokens};
  if (is_routed) sort_choices<T>(queue, sorted);
  if (is_routed && !op.staging.empty())
    bank = stage_experts<T>(queue, bank, sorted.per_expert, op.staging.data());

  const size_t rows = sorted.rows;
  const size_t hidden_values = round_up(rows * bank.hidden(), kBufferAlignment);
  float* gates = scratch.take<float>(std::max(2 * hidden_values, rows * op.width));
  float* ups = gates + hidden_values;
  // The hidden values have been staged by the time that the results overwrite them.
  float* results = gates;
  workspace.scratch = scratch.rest();

  MatmulArgs args{.x = op.x,
                  .tokens = sorted.rows,
                  .columns = op.width,
                  .part_count = bank.is_gated() ? 2 : 1,
                  .groups = sorted.groups};
  args.parts[0] = {{.weights = bank.gate.first, .out = gates, .out_stride = bank.hidden()}};
  args.parts[1] = {{.weights = bank.up.first, .out = ups, .out_stride = bank.hidden()}};
  table.matmul(queue, args, workspace);
  T::launch(queue, ActivateExperts<T>{sorted.choices, sorted.row_of, bank, op.activation, gates, ups},
            {sorted.count, ceil_div(bank.hidden(), RowPiece::kCount)}, 0);

  args = {
      .x = gates, .tokens = sorted.rows, .columns = bank.hidden(), .part_count = 1, .groups = sorted.groups};
  args.groups.sources = nullptr;
  args.parts[0] = {{.weights = bank.down.first, .out = results, .out_stride = op.width}};
  table.matmul(queue, args, workspace);
  T::launch(queue,
            CombineExperts<T>{sorted.choices, sorted.row_of, bank.down, results, op.out, op.accumulate},
            {op.tokens, ceil_div(op.width, RowPiece::kCount)}, 0);
}

/// Runs an op that has only a routed or only a shared bank, in as many parts as its staging buffer needs.
template <Thread T>
void prompt_experts(Queue& queue, const KernelTable& table, const Workspace& workspace, MixExpertsOp op) {
  const ExpertBank routed = op.routed;
  const int capacity = routed.count > 0 ? staging_capacity(op) : 0;
  if (capacity == 0) {
    op.staging = {};
    return multiply_bank<T>(queue, table, workspace, op);
  }
  for (int done = 0; done < routed.count; done += capacity) {
    op.routed = part_of_bank(routed, done, capacity);
    multiply_bank<T>(queue, table, workspace, op);
    op.accumulate = true;
  }
}

}  // namespace trivet::kernels
