// The layout of keys and values in a cache page.
//
// A page holds its KV heads one after another. A head has kPageTokens slots of kSize values: in F16, or as
// codes that are followed by an F16 scale for each 32. Lanes load and store a slot in pieces of eight values.
//
// A code of Q8_0 is a signed byte. A code of Q4_0 is the high half of one, and an odd piece lies in the low
// halves of the piece before it. So the two differ by a shift and a mask, and share their kernels' code.
#pragma once

#include "kernels/numbers.h"
#include "kernels/reduce.h"
#include "ops/ops.h"

namespace trivet::kernels {

/// A larger head is wide. No sub-group has the registers for one, so several share it.
inline constexpr int kMaxNarrowHeadSize = 256;
constexpr bool is_wide(int head_size) { return head_size > kMaxNarrowHeadSize; }

/// Kernels exist for four head sizes. A smaller head is filled with zeros.
constexpr int padded_head_size(int head_size) {
  if (is_wide(head_size)) return kMaxHeadSize;
  return head_size <= 64 ? 64 : round_up(head_size, 128);
}

/// Calls visit with the padded size as a std::integral_constant.
template <class Visit>
void with_narrow_head_size(int head_size, Visit visit) {
  const int padded = padded_head_size(head_size);
  if (padded == 64) return visit(std::integral_constant<int, 64>{});
  if (padded == 128) return visit(std::integral_constant<int, 128>{});
  visit(std::integral_constant<int, kMaxNarrowHeadSize>{});
}

template <class Visit>
void with_head_size(int head_size, Visit visit) {
  if (is_wide(head_size)) return visit(std::integral_constant<int, kMaxHeadSize>{});
  with_narrow_head_size(head_size, visit);
}

constexpr int head_page_bytes(TensorType type, int size) {
  if (type == TensorType::F16) return kPageTokens * 2 * size;
  return kPageTokens * ((type == TensorType::Q4_0 ? size / 2 : size) + size / 16);
}

template <Thread T, int kSize>
struct SequenceCache;

/// One KV head of a cache.
template <Thread T, int kSize>
class CacheHead {
 public:
  TRIVET_DEVICE CacheHead(const PagedCache& cache, int kv_heads, int head)
      : first_page_(cache.pages + head * head_page_bytes(cache.type, kSize)),
        page_stride_(kv_heads * head_page_bytes(cache.type, kSize)),
        is_f16_(cache.type == TensorType::F16),
        halving_(cache.type == TensorType::Q4_0 ? 1 : 0) {}

  TRIVET_DEVICE void prefetch(int page) const {
    T::prefetch(row_at(first_page_, page, page_stride_),
                is_f16_ ? head_page_bytes(TensorType::F16, kSize) : code_bytes() + kPageTokens * kSize / 16);
  }

  /// Calls `work` with a copy that is known at compile time to be F16 or not, so that `work` has no branches
  /// on that.
  template <class Work>
  TRIVET_DEVICE void with_known_type(Work work) const {
    CacheHead copy = *this;
    if (is_f16_) {
      copy.is_f16_ = true;
      work(copy);
    } else {
      copy.is_f16_ = false;
      work(copy);
    }
  }

  /// A piece as it is stored, so that several loads can be in flight before any is converted.
  TRIVET_DEVICE Words4 load(int page, int position, int piece) const {
    const std::byte* memory = row_at(first_page_, page, page_stride_);
    const int index = index_of(position, piece);
    if (is_f16_) return element<Words4>(memory, index);
    const auto codes = element<Words2>(memory, index >> halving_);
    const auto shift = static_cast<uint32_t>(4 * (piece & halving_));
    return {{codes[0], codes[1], element<uint16_t>(memory + code_bytes(), index / 4), shift}};
  }

  /// The values of a loaded piece, times kCacheScale.
  TRIVET_DEVICE Floats8 to_floats(const Words4& piece) const {
    if (is_f16_) return unpack_f16<T>(piece);
    const float scale = from_f16<T>(piece[2]) * kCacheScale;
    const uint32_t mask = halving_ != 0 ? ~kLowHalves : ~0U;
    Floats8 values;
#pragma unroll
    for (int i = 0; i < 8; ++i) values[i] = scale * signed_byte(piece[i / 4] << piece[3] & mask, i % 4);
    return values;
  }

  TRIVET_DEVICE Words4 pack_f16(const Words4& piece) const {
    return is_f16_ ? piece : kernels::pack_f16<T>(to_floats(piece), 1.0F);
  }

  /// A whole sub-group stores kSize values.
  TRIVET_DEVICE void store(const T& t, int page, int position, const float* head) const {
    std::byte* memory = row_at(first_page_, page, page_stride_);
    for (int first = 0; first < kSize / 8; first += T::kLanes) {
      const int piece = first + t.id() % T::kLanes;
      Floats8 values = load_eight(head, 8 * piece, kSize);
      const AbsMax abs_max = abs_max_of_chunk(t, values);
      const int index = index_of(position, piece);
      if (halving_ != 0) store_4_bits(t, memory, index, values, abs_max.value(), piece < kSize / 8);
      if (halving_ != 0 || piece >= kSize / 8) continue;
      if (is_f16_) {
        element<Words4>(memory, index) = kernels::pack_f16<T>(values, kCacheScale);
        continue;
      }
      // Codes are relative to the scale as stored in F16. If that was rounded down, a value may exceed 127
      // steps.
      const uint32_t scale = T::pack_f16(abs_max.value() / 127, 0);
      const float step = from_f16<T>(scale);
#pragma unroll
      for (float& value : values) value = std::min(std::max(value, -127 * step), 127 * step);
      element<Words2>(memory, index) = to_int8<T>(values, step > 0 ? 1 / step : 0.0F);
      if (piece % 4 == 0)
        element<uint16_t>(memory + kPageTokens * kSize, index / 4) = static_cast<uint16_t>(scale);
    }
  }

 private:
  friend struct SequenceCache<T, kSize>;

  static constexpr uint32_t kLowHalves = 0x0F0F0F0FU;

  static constexpr int index_of(int position, int piece) {
    return (position & (kPageTokens - 1)) * (kSize / 8) + piece;
  }

  TRIVET_DEVICE int code_bytes() const { return kPageTokens * kSize >> halving_; }

  /// The whole sub-group takes part, even lanes that have no piece to store.
  TRIVET_DEVICE void store_4_bits(const T& t, std::byte* memory, int index, Floats8 values, float abs_max,
                                  bool has_piece) const {
    float largest = values[0];
#pragma unroll
    for (const float value : values) largest = T::max(largest, value);
    // The value of the largest magnitude becomes the byte -128.
    const uint32_t scale = T::pack_f16((max_lanes<4>(t, largest) == abs_max ? -abs_max : abs_max) / 128, 0);
    const float step = 16 * from_f16<T>(scale);
    const float inverse = step != 0 ? 1 / step : 0.0F;
#pragma unroll
    for (float& value : values) value = std::min(std::max(value * inverse, -8.0F), 7.0F);
    Words2 codes = to_int8<T>(values, 1);
#pragma unroll
    for (int i = 0; i < 2; ++i)
      codes[i] = (codes[i] & kLowHalves) << 4 | (t.shuffle_xor(codes[i], 1) & kLowHalves);
    if (has_piece && index % 2 == 0) element<Words2>(memory, index / 2) = codes;
    if (has_piece && index % 4 == 0)
      element<uint16_t>(memory + code_bytes(), index / 4) = static_cast<uint16_t>(scale);
  }

  std::byte* first_page_;
  int page_stride_;
  bool is_f16_;
  int halving_;  ///< 1 for Q4_0, and otherwise 0
};

/// A sequence's keys and values for one KV head.
template <Thread T, int kSize>
struct SequenceCache {
  const int32_t* pages;
  CacheHead<T, kSize> keys;
  CacheHead<T, kSize> values;

  TRIVET_DEVICE SequenceCache(const AttentionOp& op, int sequence, int kv_head)
      : pages(row_at(op.batch.page_table, sequence, op.batch.page_table_stride)),
        keys(op.keys, op.kv_heads, kv_head),
        values(op.values, op.kv_heads, kv_head) {}

  TRIVET_DEVICE int page_of(int position) const {
    return pages[static_cast<uint32_t>(position) / kPageTokens];
  }

  TRIVET_DEVICE bool is_f16() const { return keys.is_f16_ && values.is_f16_; }

  /// For an F16 cache: a copy whose type is a compile-time constant, so that the compiler drops the code for
  /// the other types.
  TRIVET_DEVICE SequenceCache assuming_f16() const {
    SequenceCache copy = *this;
    copy.keys.is_f16_ = copy.values.is_f16_ = true;
    return copy;
  }
};

/// Below every real score, and finite, so that the difference of two is no NaN.
inline constexpr float kNoScore = -1e38F;

/// Turns the dot product of q and a stored key into the base-2 exponent that softmax needs.
constexpr float score_factor(const AttentionOp& op) { return op.scale * kLog2E / kCacheScale; }

/// Head `head` of a token in k, v or the output.
template <class Value>
constexpr Value* head_at(Value* tokens, int token, int heads, int head, int head_size) {
  return row_at(tokens, token, heads * head_size) + head * head_size;
}

constexpr float* output_at(const AttentionOp& op, int token, int head) {
  return head_at(op.out, token, op.heads, head, op.value_head_size());
}

/// Where a query starts in q. If the op has gates, its gate follows it.
constexpr float* query_at(const AttentionOp& op, int token, int head) {
  return head_at(op.q, token, op.heads, head, op.query_stride());
}

}  // namespace trivet::kernels
