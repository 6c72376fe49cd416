#include "ops/reference/compressed.h"

#include <algorithm>
#include <cmath>

#include "ops/reference/functions.h"
#include "ops/reference/rounding.h"

namespace trivet::reference {
namespace {

Row rotate_tail(Row row, const Rope& rope, int position) {
  rotate(std::span(row).last(rope.dimensions), {rope.frequencies, rope.dimensions}, position);
  return row;
}

/// rotate(norm(row)), with 11 bits. A norm without a weight still divides.
Row normed_and_rotated(Row row, const RmsNorm& norm, const Rope& rope, int position) {
  const double root_mean_square = std::sqrt(mean_square(row, norm.epsilon));
  for (size_t i = 0; i < row.size(); ++i)
    row[i].value *= (norm.weight != nullptr ? norm.weight[i] : 1) / root_mean_square;
  row = rotate_tail(std::move(row), rope, position);
  round_to_11_bits(row);
  return row;
}

double pool_channel(const CompressOp& op, int block, int channel) {
  const int ratio = op.entries.ratio;
  Row scores;
  Row values;
  for (int series = 0; series < op.series; ++series) {
    const int source = block + 1 - op.series + series;
    for (int place = 0; source >= 0 && place < ratio; ++place) {
      const auto at = [&](const float* rows, int row) -> double {
        return rows[(row * op.series + series) * op.entries.size + channel];
      };
      scores.push_back({at(op.scores, source * ratio + place) + at(op.position_bias, place)});
      values.push_back({at(op.values, source * ratio + place)});
    }
  }
  return dot(softmax(scores), values).value;
}

Row attend_with_sink(const Row& query, const std::vector<Row>& entries, double scale, double sink) {
  Row scores;
  for (const Row& entry : entries) scores.push_back(dot(query, entry).times(scale));
  scores.push_back({sink});
  const Row weights = softmax(scores);
  Row result;
  Row column(weights.size());
  for (size_t channel = 0; channel < query.size(); ++channel) {
    for (size_t i = 0; i < entries.size(); ++i) column[i] = entries[i][channel];
    result.push_back(dot(weights, column));
  }
  return result;
}

}  // namespace

std::vector<Estimate> compress(const CompressOp& op) {
  std::vector<Estimate> out;
  for (int block = 0; (block + 1) * op.entries.ratio <= op.batch.tokens; ++block) {
    Row pooled;
    for (int channel = 0; channel < op.entries.size; ++channel)
      pooled.push_back({pool_channel(op, block, channel)});
    append(out, normed_and_rotated(pooled, op.norm, op.rope, block * op.entries.ratio));
  }
  return out;
}

Row block_scores(const ChooseEntriesOp& op, int token, std::span<const float> keys) {
  Row scores((token + 1) / op.keys.ratio);
  for (int head = 0; head < op.heads; ++head) {
    const double weight = op.head_weight(token, head);
    Row query = rotate_tail(read_row(op.queries, token * op.heads + head, op.keys.size), op.rope, token);
    round_to_11_bits(query);
    for (int block = 0; block < std::ssize(scores); ++block) {
      const Estimate product = dot(query, read_row(keys.data(), block, op.keys.size));
      scores[block].value += weight * std::max(product.value, 0.0);
      scores[block].variance += weight * weight * product.variance;
    }
  }
  return scores;
}

std::vector<Estimate> attend(const CompressedAttentionOp& op, std::span<const float> blocks) {
  std::vector<Estimate> out;
  std::vector<Row> window;
  for (int token = 0; token < op.batch.tokens; ++token) {
    window.push_back(normed_and_rotated(read_row(op.kv, token, op.size), op.norm, op.rope, token));
    if (std::ssize(window) > op.window) window.erase(window.begin());

    std::vector<Row> entries = window;
    const int complete = op.blocks.ratio == 0 ? 0 : (token + 1) / op.blocks.ratio;
    for (int i = 0; i < complete && (op.chosen == nullptr || i < op.chosen_count); ++i) {
      const int block = op.chosen != nullptr ? op.chosen[token * op.chosen_count + i] : i;
      entries.push_back(read_row(blocks.data(), block, op.size));
    }

    for (int head = 0; head < op.heads; ++head) {
      const Row query = normed_and_rotated(read_row(op.q, token * op.heads + head, op.size),
                                           {.epsilon = op.norm.epsilon}, op.rope, token);
      append(out, rotate_tail(attend_with_sink(query, entries, op.scale, op.sinks[head]), op.rope, -token));
    }
  }
  return out;
}

}  // namespace trivet::reference
