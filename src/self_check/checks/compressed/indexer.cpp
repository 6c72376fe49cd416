#include <fmt/format.h>

#include <cmath>

#include "ops/reference/compressed.h"
#include "self_check/checks/compressed/checks.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {
namespace {

constexpr int32_t kNoBlock = -7;

/// No block that was left out may beat a chosen one by more than rounding explains.
void require_best_blocks(std::vector<int32_t> row, const reference::Row& scores, int position) {
  const auto refuse = [&](std::string_view fault) {
    throw WrongResult(fmt::format("at position {}, the indexer {}", position, fault));
  };
  for (; row.size() > scores.size(); row.pop_back()) {
    if (row.back() != kNoBlock) refuse("gave more blocks than there are");
  }
  double worst_chosen = INFINITY;
  double best_left = -INFINITY;
  size_t found = 0;
  for (int block = 0; block < std::ssize(scores); ++block) {
    const double doubt = scores[block].tolerance();
    if (found < row.size() && row[found] == block) {
      worst_chosen = std::min(worst_chosen, scores[block].value + doubt);
      ++found;
    } else {
      best_left = std::max(best_left, scores[block].value - doubt);
    }
  }
  if (found < row.size()) refuse("gave something other than blocks in rising order");
  if (best_left > worst_chosen) refuse(fmt::format("preferred a score of {} to {}", worst_chosen, best_left));
}

}  // namespace

std::vector<int32_t> check_indexer(Device& device, Stream& stream, const IndexerCase& shape,
                                   const RunSchedule& schedule) {
  CompressedSteps feeder(device, stream, schedule, shape.rotated);
  OpHarness& harness = feeder.harness();
  BySequence<float> queries = feeder.draw(shape.heads * shape.size);
  const BySequence<float> weights = feeder.draw(shape.heads, shape.weight_deviation);
  ChooseEntriesOp op{.heads = shape.heads,
                     .rope = feeder.rope(),
                     .keys = {.size = shape.size, .ratio = 4},
                     .count = shape.count,
                     .most_entries = std::ranges::max(feeder.lengths()) / 4,
                     .score_rows = shape.score_rows};
  const BySequence<float> keys = feeder.draw_entries(op.keys, shape.key_period);
  op.scores = harness.output(std::vector<float>(op.score_rows * op.most_entries, NAN)).data();

  const auto scores_of = [&](int sequence, int position) {
    if (position == CompressedSteps::kPadding || std::isnan(shape.weight_deviation))
      return reference::Row((position + 1) / op.keys.ratio);
    ChooseEntriesOp whole = op;
    whole.queries = queries[sequence].data();
    whole.head_weights = shape.weighs_heads ? weights[sequence].data() : nullptr;
    whole.rope = feeder.host_rope();
    return reference::block_scores(whole, position, keys[sequence]);
  };

  std::vector<int32_t> row;
  for (const auto& step : std::span(feeder.steps()).subspan(shape.skipped_steps)) {
    const auto chosen = harness.output(std::vector(step.tokens.size() * op.count, kNoBlock));
    op.batch = step.batch;
    op.queries = feeder.upload(step, queries, op.heads * shape.size, 0.0F);
    if (shape.weighs_heads) op.head_weights = feeder.upload(step, weights, op.heads, 0.0F);
    op.chosen = chosen.data();
    harness.ops().compressed().choose_entries(op);

    const std::vector<int32_t> rows = harness.download(chosen);
    auto next = rows.begin();
    for (const auto& [sequence, position] : step.tokens) {
      row.assign(next, next + op.count);
      next += op.count;
      require_best_blocks(row, scores_of(sequence, position), position);
    }
  }
  return row;
}

}  // namespace trivet
