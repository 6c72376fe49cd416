// The norm and RoPE of query and key heads, and the kernel that stores a prompt's keys and values.
#pragma once

#include "kernels/attention/cache.h"

namespace trivet::kernels {

/// A head of q, k or v, with its norm and its number of rotated dimensions.
struct RawHead {
  const float* values;
  int size;
  RmsNorm norm;
  int rotated;
  bool is_query = false;

  static TRIVET_DEVICE RawHead query(const AttentionOp& op, int token, int head) {
    return {query_at(op, token, head), op.head_size, op.q_norm, op.rope.dimensions, true};
  }

  static TRIVET_DEVICE RawHead cached(const AttentionOp& op, bool key, int token, int kv_head) {
    const int size = key ? int{op.head_size} : op.value_head_size();
    // Copies, since a choice between the op's members would move it to scratch memory.
    const RmsNorm k_norm = op.k_norm;
    const RmsNorm v_norm = op.v_norm;
    const RmsNorm norm{key ? +k_norm.weight : +v_norm.weight, key ? +k_norm.epsilon : +v_norm.epsilon};
    return {head_at(key ? op.k : op.v, token, op.kv_heads, kv_head, size), size, norm,
            key ? op.rope.dimensions : 0};
  }
};

/// What multiplies a query at this position.
template <Thread T>
TRIVET_DEVICE float temperature_at(const QueryTemperature& temperature, int position) {
  if (temperature.rate == 0) return 1;
  const int periods = position / temperature.period;
  return T::fma(temperature.rate, logarithm<T>(1 + static_cast<float>(periods)), 1.0F);
}

/// As `prepare_head`, for kPairs pairs in each lane, from pair `first`. All loads come first, so that they
/// take one trip to memory. head_squares(the lane's sum of squares) gives that of the whole head.
template <int kPairs, Thread T, class HeadSquares>
TRIVET_DEVICE void prepare_pairs(const T& t, const AttentionOp& op, const RawHead& head, int position,
                                 float* out, int padded_size, int first, HeadSquares head_squares) {
  const auto pair_of = [&](int i) { return first + i * T::kLanes + t.id() % T::kLanes; };
  const auto rotates = [&](int i) { return pair_of(i) < head.rotated / 2; };
  const auto column_of = [&](int i, int second) {
    const bool apart = rotates(i) && op.rope.pairing == Rope::Pairing::Halves;
    return apart ? pair_of(i) + second * head.rotated / 2 : 2 * pair_of(i) + second;
  };

  std::array<float, 2 * kPairs> values;
  std::array<float, 2 * kPairs> weights;
  std::array<float, kPairs> frequencies;
#pragma unroll
  for (int i = 0; i < 2 * kPairs; ++i) {
    const int column = column_of(i / 2, i % 2);
    values[i] = column < head.size ? head.values[column] : 0.0F;
    weights[i] = column < head.size && head.norm.weight != nullptr ? head.norm.weight[column] : 1.0F;
    if (i < kPairs) frequencies[i] = rotates(i) ? op.rope.frequencies[pair_of(i)] : 0.0F;
  }
  float squares = 0;
#pragma unroll
  for (const float value : values) squares = T::fma(value, value, squares);
  squares = head_squares(squares);
  float factor = head.norm.weight != nullptr ? inverse_rms<T>(squares, head.size, head.norm.epsilon) : 1.0F;
  if (head.is_query) factor *= temperature_at<T>(op.temperature, position);

#pragma unroll
  for (int i = 0; i < kPairs; ++i) {
    const float a = values[2 * i] * factor * weights[2 * i];
    const float b = values[2 * i + 1] * factor * weights[2 * i + 1];
    const Floats2 turn = rotation<T>(static_cast<float>(position) * frequencies[i]);
    if (2 * pair_of(i) >= padded_size) break;
    out[column_of(i, 0)] = rotates(i) ? (a * turn[0] - b * turn[1]) * op.rope.magnitude : a;
    out[column_of(i, 1)] = rotates(i) ? (b * turn[0] + a * turn[1]) * op.rope.magnitude : b;
  }
}

/// A whole sub-group writes rope(norm(head)) to `out`, which may be the head itself, and zeros up to
/// `padded_size`.
template <int kSize, Thread T>
TRIVET_DEVICE void prepare_head(const T& t, const AttentionOp& op, const RawHead& head, int position,
                                float* out, int padded_size) {
  if constexpr (is_wide(kSize)) {
    // The norm takes a pass of its own, and the rest goes in parts that fit into the registers.
    constexpr int kPairs = 4;
    float own_squares = 0;
#pragma unroll 8
    for (int column = t.id() % T::kLanes; column < kSize; column += T::kLanes) {
      const float value = column < head.size ? head.values[column] : 0.0F;
      own_squares = T::fma(value, value, own_squares);
    }
    const float squares = sum_lanes<T::kLanes>(t, own_squares);
#pragma unroll 1
    for (int first = 0; first < kSize / 2; first += kPairs * T::kLanes)
      prepare_pairs<kPairs>(t, op, head, position, out, padded_size, first, [=](float) { return squares; });
  } else {
    prepare_pairs<ceil_div(kSize / 2, T::kLanes)>(t, op, head, position, out, padded_size, 0,
                                                  [&](float own) { return sum_lanes<T::kLanes>(t, own); });
  }
}

/// A whole sub-group applies the Hadamard transform to each 32 values of a head, in place. A lane has the
/// same pieces as in CacheHead::store.
template <Thread T>
TRIVET_DEVICE void spread_outliers(const T& t, float* head, int size) {
#pragma unroll 1
  for (int first = 0; first < size; first += 8 * T::kLanes) {
    const int column = first + t.id() % T::kLanes * 8;
    Floats8 values;
#pragma unroll
    for (int i = 0; i < 8; ++i) values[i] = column < size ? head[column + i] * kHadamardFactor : 0.0F;
#pragma unroll
    for (int distance = 1; distance < kHadamardSize; distance *= 2) {
      const Floats8 before = values;
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const float other =
            distance < 8 ? before[(i ^ distance) % 8] : swap_lanes(t, before[i], distance / 8);
        values[i] = ((column + i) & distance) == 0 ? other + before[i] : other - before[i];
      }
    }
    if (column >= size) continue;
#pragma unroll
    for (int i = 0; i < 8; ++i) head[column + i] = values[i];
  }
}

/// The first kernel of a prompt's attention. One sub-group per head of a token: it rotates q in place, or
/// stores k or v.
template <Thread T, int kSize>
struct PrepareHeads {
  static constexpr int kThreads = 256;
  static constexpr int kSubGroups = kThreads / T::kLanes;

  AttentionOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int token = t.group().x;
    const int position = op.batch.positions[token];
    const int rope_position = op.batch.rope_position_of(token);
    const int job = t.group().y * kSubGroups + t.id() / T::kLanes;
    const int kv_head = (job - op.heads) / 2;
    const bool key = (job - op.heads) % 2 == 0;
    const bool cached = op.writes_cache() && position >= 0 && job >= op.heads && kv_head < op.kv_heads;
    float* head = &element<float>(t.local(), t.id() / T::kLanes * kSize);
    if (job < op.heads) {
      prepare_head<kSize>(t, op, RawHead::query(op, token, job), rope_position, query_at(op, token, job),
                          op.head_size);
    } else if (cached) {
      prepare_head<kSize>(t, op, RawHead::cached(op, key, token, kv_head), rope_position, head, kSize);
    }
    t.barrier();
    if (op.spreads_keys() && (job < op.heads || (cached && key)))
      spread_outliers(t, cached ? head : query_at(op, token, job), op.head_size);
    if (!cached) return;
    const SequenceCache<T, kSize> cache(op, op.batch.sequence_of[token], kv_head);
    const CacheHead<T, kSize> target = key ? cache.keys : cache.values;
    target.store(t, cache.page_of(position), position, head);
  }
};

template <Thread T>
void prepare_heads(Queue& queue, const AttentionOp& op) {
  with_head_size(op.head_size, [&](auto size) {
    using Kernel = PrepareHeads<T, size()>;
    const int jobs = op.heads + (op.writes_cache() ? 2 * op.kv_heads : 0);
    const Grid grid{op.batch.tokens, ceil_div(jobs, Kernel::kSubGroups)};
    T::launch(queue, Kernel{op}, grid, sizeof(float) * Kernel::kSubGroups * size());
  });
}

}  // namespace trivet::kernels
