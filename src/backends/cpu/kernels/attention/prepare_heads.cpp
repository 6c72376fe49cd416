#include "backends/cpu/kernels/attention/prepare_heads.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/kernels/attention/cache_head.h"
#include "backends/cpu/kernels/rms_norm.h"
#include "base/arithmetic.h"

namespace trivet::cpu {
namespace {

using Head = std::array<float, kMaxHeadSize>;

/// A token's rotation, with a factor for each dimension: x' = x * cosine + partner of x * sine.
struct Rotation {
  Head cosines;
  Head sines;
};

void find_rotation(const Rope& rope, int position, Rotation& rotation) {
  const int pairs = rope.dimensions / 2;
  for (int pair = 0; pair < pairs; ++pair) {
    const float angle = static_cast<float>(position) * rope.frequencies[pair];
    const bool adjacent = rope.pairing == Rope::Pairing::Adjacent;
    const int first = adjacent ? 2 * pair : pair;
    const int second = first + (adjacent ? 1 : pairs);
    rotation.cosines[first] = rotation.cosines[second] = std::cos(angle) * rope.magnitude;
    rotation.sines[second] = std::sin(angle) * rope.magnitude;
    rotation.sines[first] = -rotation.sines[second];
  }
}

void rotate(const Rope& rope, const Rotation& rotation, Head& head) {
  Head partners;
  if (rope.pairing == Rope::Pairing::Adjacent) {
    for (int i = 0; i < rope.dimensions; i += kLanes)
      store(swap_lanes<1>(load<Floats>(&head[i])), &partners[i]);
  } else {
    std::rotate_copy(head.begin(), head.begin() + rope.dimensions / 2, head.begin() + rope.dimensions,
                     partners.begin());
  }
  for (int i = 0; i < rope.dimensions; i += kLanes) {
    const auto at = [&](const Head& values) { return load_up_to(rope.dimensions - i, &values[i]); };
    store_up_to(rope.dimensions - i, at(head) * at(rotation.cosines) + at(partners) * at(rotation.sines),
                &head[i]);
  }
}

/// The Hadamard transform of each 32 values.
void spread_outliers(Head& head, int size) {
  for (int i = 0; i < size; ++i) head[i] *= kHadamardFactor;
  for (int distance = 1; distance < kHadamardSize; distance *= 2) {
    for (int first = 0; first < size; first += 2 * distance) {
      for (int i = first; i < first + distance; ++i) {
        const float other = head[i + distance];
        head[i + distance] = head[i] - other;
        head[i] += other;
      }
    }
  }
}

float temperature_at(const QueryTemperature& temperature, int position) {
  const int periods = position / temperature.period;
  return temperature.rate == 0 ? 1 : 1 + temperature.rate * std::log1p(static_cast<float>(periods));
}

void prepare_token(const AttentionOp& op, const Rotation& rotation, ptrdiff_t token, int kv_head) {
  Head head;
  const auto read = [&](const float* values, int size, const RmsNorm& norm) {
    NormalizedRow(values, size, norm).read(0, round_up(op.cached_value_size(), kTileSide), head.data());
  };
  const auto read_rotated = [&](const float* values, const RmsNorm& norm) {
    read(values, op.head_size, norm);
    rotate(op.rope, rotation, head);
    if (op.spreads_keys()) spread_outliers(head, op.head_size);
  };
  const auto store_as = [&](CacheRole role) {
    CacheHead(op, role, op.batch.sequence_of[token], kv_head).store(op.batch.positions[token], head.data());
  };

  const int group = op.heads / op.kv_heads;
  const float temperature =
      temperature_at(op.temperature, op.batch.rope_position_of(static_cast<int>(token)));
  for (int q_head = kv_head * group; q_head < (kv_head + 1) * group; ++q_head) {
    float* q = query_at(op, token * op.heads + q_head);
    read_rotated(q, op.q_norm);
    for (int i = 0; i < op.head_size; i += kLanes)
      store_up_to(op.head_size - i, load<Floats>(&head[i]) * temperature, q + i);
  }

  if (!op.writes_cache()) return;
  const ptrdiff_t index = token * op.kv_heads + kv_head;
  read_rotated(op.k + index * op.head_size, op.k_norm);
  store_as(CacheRole::Keys);
  read(op.v + index * op.value_head_size(), op.value_head_size(), op.v_norm);
  store_as(CacheRole::Values);
}

}  // namespace

size_t prepare_workspace_bytes(const OpLimits& limits) { return limits.tokens * sizeof(Rotation); }

void prepare_heads(const AttentionOp& op, ThreadPool& pool, std::byte* workspace) {
  const RaggedBatch& batch = op.batch;
  auto* rotations = reinterpret_cast<Rotation*>(workspace);
  pool.parallel_for(batch.tokens, [&](int token) {
    find_rotation(op.rope, batch.rope_position_of(token), rotations[token]);
  });

  // The keys of a page share their cache lines, so one thread takes a page's worth.
  pool.parallel_for(ceil_div(batch.tokens, kPageTokens) * op.kv_heads, [&](int item) {
    const int first = item / op.kv_heads * kPageTokens;
    for (int token = first; token < std::min(first + kPageTokens, batch.tokens); ++token) {
      if (batch.positions[token] >= 0) prepare_token(op, rotations[token], token, item % op.kv_heads);
    }
  });
}

}  // namespace trivet::cpu
