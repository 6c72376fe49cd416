#include "ops/reference/attention.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/reference/functions.h"
#include "ops/reference/rounding.h"

namespace trivet::reference {
namespace {

int64_t entry_number(const AttentionOp& op, int token, int position, int kv_head) {
  const RaggedBatch& batch = op.batch;
  const int64_t page =
      batch.page_table[batch.sequence_of[token] * batch.page_table_stride + position / kPageTokens];
  return (page * kPageTokens + position % kPageTokens) * op.kv_heads + kv_head;
}

int rope_position(const RaggedBatch& batch, int token) {
  return batch.rope_positions != nullptr ? batch.rope_positions[token] : batch.positions[token];
}

Row hadamard_transform(const Row& head) {
  Row spread(head.size());
  for (size_t i = 0; i < head.size(); ++i) {
    for (size_t j = 0; j < kHadamardSize; ++j) {
      const double factor = std::popcount(i & j) % 2 == 0 ? kHadamardFactor : -kHadamardFactor;
      spread[i] = spread[i].plus(head[i - i % kHadamardSize + j].times(factor));
    }
  }
  return spread;
}

Row rotated(Row head, const AttentionOp& op, int token) {
  rotate(head, op.rope, rope_position(op.batch, token));
  return op.spreads_keys() ? hadamard_transform(head) : head;
}

bool is_left_out(const AttentionOp& op, int token, int position) {
  const auto& [chosen, count, size] = op.sparse;
  const int complete = (op.batch.positions[token] + 1) / size;
  if (chosen == nullptr || position / size >= complete) return false;
  const int32_t* row = chosen + ptrdiff_t{token} * count;
  return std::count(row, row + std::min(count, complete), position / size) == 0;
}

Row as_cached(Row head, TensorType type) {
  round_to_11_bits(head);
  // F16 values are never closer than 2^-24. With codes that holds for the scale, which a byte multiplies.
  double finest_step = 0x1p-24 / kCacheScale;
  if (type != TensorType::F16) finest_step *= type == TensorType::Q8_0 ? 127 : 128;
  if (type == TensorType::Q8_0) round_to_8_bits(head, type_info(type).block_weights);
  for (Estimate& x : head) x.variance += grid_variance(finest_step);
  if (type == TensorType::Q4_0) round_to_4_bits(head, type_info(type).block_weights);
  return head;
}

/// The weighted mean of one column. A score's error moves the mean towards or away from its value.
Estimate mix(const Row& weights, const std::vector<const Row*>& values, int column) {
  constexpr double kWeightVariance = 0x1p-20 / 12;  // relative, at 11 bits
  Estimate mean;
  for (size_t i = 0; i < weights.size(); ++i) mean.value += weights[i].value * (*values[i])[column].value;
  for (size_t i = 0; i < weights.size(); ++i) {
    const Estimate& x = (*values[i])[column];
    const double distance = x.value - mean.value;
    mean.variance +=
        weights[i].value * weights[i].value * (x.variance + x.value * x.value * kWeightVariance) +
        distance * distance * weights[i].variance;
  }
  return mean;
}

void apply_gates(const Row& gates, Row& head) {
  for (size_t i = 0; i < head.size(); ++i) head[i] = head[i].times(sigmoid(gates[i].value));
}

}  // namespace

void Attention::store(const AttentionOp& op) {
  if (op.k == nullptr) return;
  for (int token = 0; token < op.batch.tokens; ++token) {
    const int position = op.batch.positions[token];
    if (position < 0) continue;
    for (int head = 0; head < op.kv_heads; ++head) {
      const int index = token * op.kv_heads + head;
      entries_[entry_number(op, token, position, head)] = {
          as_cached(rotated(read_row(op.k, index, op.head_size, op.k_norm), op, token), op.keys.type),
          as_cached(read_row(op.v, index, op.value_head_size(), op.v_norm), op.values.type)};
    }
  }
}

std::vector<Estimate> Attention::attend(const AttentionOp& op) const {
  std::vector<Estimate> out;
  for (int token = 0; token < op.batch.tokens; ++token) {
    for (int head = 0; head < op.heads; ++head) append(out, attend_head(op, token, head));
  }
  return out;
}

Row Attention::attend_head(const AttentionOp& op, int token, int head) const {
  const int value_size = op.value_head_size();
  Row out(value_size);
  const int position = op.batch.positions[token];
  if (position < 0) return out;

  const float* q = op.q + (ptrdiff_t{token} * op.heads + head) * (op.head_size + (op.gated ? value_size : 0));
  Row query = rotated(read_row(q, 0, op.head_size, op.q_norm), op, token);
  const int periods = rope_position(op.batch, token) / op.temperature.period;
  for (Estimate& x : query) x.value *= op.scale * (1 + op.temperature.rate * std::log1p(periods));
  round_to_11_bits(query);
  Row latent_query = op.is_latent() ? read_row(op.latent_q, token * op.heads + head, value_size) : Row();
  for (Estimate& x : latent_query) x.value *= op.scale;
  round_to_11_bits(latent_query);

  const Entry never_written{Row(op.head_size), Row(value_size)};
  const int last = op.batch.last_visible != nullptr ? op.batch.last_visible[token] : position;
  Row scores;
  std::vector<const Row*> values;
  for (int seen = op.window == 0 ? 0 : std::max(0, position + 1 - op.window); seen <= last; ++seen) {
    if (is_left_out(op, token, seen)) continue;
    const auto found = entries_.find(entry_number(op, token, seen, head / (op.heads / op.kv_heads)));
    const Entry& entry = found == entries_.end() ? never_written : found->second;
    scores.push_back(
        dot(query, entry.key).plus(op.is_latent() ? dot(latent_query, entry.value) : Estimate{}));
    values.push_back(&entry.value);
  }
  if (op.sinks != nullptr) {
    scores.push_back({op.sinks[head]});
    values.push_back(&never_written.value);
  }
  const Row weights = softmax(scores);
  for (int column = 0; column < value_size; ++column) out[column] = mix(weights, values, column);
  if (op.gated) apply_gates(read_row(q + op.head_size, 0, value_size), out);
  return out;
}

}  // namespace trivet::reference
