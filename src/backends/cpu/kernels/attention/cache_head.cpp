#include "backends/cpu/kernels/attention/cache_head.h"

#include <algorithm>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/rounding.h"
#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/half.h"

namespace trivet::cpu {
namespace {

template <class T>
using Square = std::array<std::array<T, kTileSide>, kTileSide>;

template <class T>
void put_position(const std::array<T, kTileSide>& entries, int slot, CacheRole role, Square<T>& square) {
  if (role == CacheRole::Values) {
    square[slot] = entries;
  } else {
    for (int i = 0; i < kTileSide; ++i) square[i][slot] = entries[i];
  }
}

struct F16Tile {
  Square<uint16_t> f16s;

  void put(const TileRow& values, int slot, CacheRole role) {
    std::array<uint16_t, kTileSide> entries{};
    for (int i = 0; i < kTileSide; i += kLanes) store_f16(load<Floats>(&values[i]), &entries[i]);
    put_position(entries, slot, role, f16s);
  }

  void decode(FloatTile& out) const {
    for (int row = 0; row < kTileSide; ++row) {
#pragma GCC unroll 8
      for (int i = 0; i < kTileSide; i += kLanes) store(load_f16(&f16s[row][i]), &out[row][i]);
    }
  }
};

struct Int8Tile {
  std::array<uint16_t, kTileSide> scales;  ///< one F16 for each position
  Square<int8_t> codes;

  void put(const TileRow& values, int slot, CacheRole role) {
    scales[slot] = float_to_half(byte_scale(values.data(), kTileSide));
    const float inverse = inverse_of_scale(half_to_float(scales[slot]));
    std::array<int8_t, kTileSide> entries{};
    for (int i = 0; i < kTileSide; i += kLanes) {
      // A scale that was rounded down can take a value past the range.
      const Floats scaled = maximum(load<Floats>(&values[i]) * inverse, splat(-127.0F));
      store_bytes(round_to_ints(-maximum(-scaled, splat(-127.0F))), &entries[i]);
    }
    put_position(entries, slot, role, codes);
  }

  template <CacheRole kRole>
  void decode(FloatTile& out) const {
    TileRow wide_scales;
    for (int i = 0; i < kTileSide; i += kLanes) store(load_f16(&scales[i]), &wide_scales[i]);
    for (int row = 0; row < kTileSide; ++row) {
#pragma GCC unroll 8
      for (int i = 0; i < kTileSide; i += kLanes) {
        const Floats scale =
            kRole == CacheRole::Keys ? load<Floats>(&wide_scales[i]) : splat(wide_scales[row]);
        store(to_floats(load_bytes(&codes[row][i])) * scale, &out[row][i]);
      }
    }
  }
};

/// A byte has the codes of dimensions i and i + 16 of one position, in its high and low half. A code counts
/// as the high half of a signed byte.
struct Int4Tile {
  static constexpr int kHalf = kTileSide / 2;

  std::array<uint16_t, kTileSide> scales;  ///< one F16 for each position
  std::array<int8_t, kTileSide * kHalf> pairs;

  static constexpr int index_of(int slot, int dimension, CacheRole role) {
    return role == CacheRole::Keys ? dimension * kTileSide + slot : slot * kHalf + dimension;
  }

  void put(const TileRow& values, int slot, CacheRole role) {
    // The value of the largest magnitude becomes the byte -128.
    const auto [least, most] = std::ranges::minmax(values);
    const float magnitude = byte_scale(values.data(), kTileSide) * (127.0F / 128);
    scales[slot] = float_to_half(most >= -least ? -magnitude : magnitude);
    const float step = 16 * half_to_float(scales[slot]);
    const auto codes = [&](int i) {
      const Floats steps = maximum(load<Floats>(&values[i]) * (step != 0 ? 1 / step : 0), splat(-8.0F));
      return round_to_ints(-maximum(-steps, splat(-7.0F)));
    };
    for (int i = 0; i < kHalf; i += kLanes) {
      const Ints bytes = codes(i) * 16 + (codes(i + kHalf) & 15);
      for (int lane = 0; lane < kLanes; ++lane)
        pairs[index_of(slot, i + lane, role)] = static_cast<int8_t>(bytes[lane]);
    }
  }

  template <CacheRole kRole>
  void decode(FloatTile& out) const {
    constexpr bool kIsKeys = kRole == CacheRole::Keys;
    constexpr int kRowBytes = kIsKeys ? kTileSide : kHalf;
    TileRow wide_scales;
    for (int i = 0; i < kTileSide; i += kLanes) store(load_f16(&scales[i]), &wide_scales[i]);
    for (int at = 0; at < kTileSide * kHalf; at += kLanes) {
      const int row = at / kRowBytes;
      const int column = at % kRowBytes;
      const Floats scale = kIsKeys ? load<Floats>(&wide_scales[column]) : splat(wide_scales[row]);
      const Ints bytes = load_bytes(&pairs[at]);
      store(to_floats(bytes & ~15) * scale, &out[row][column]);
      store(to_floats((((bytes & 15) ^ 8) - 8) * 16) * scale,
            kIsKeys ? &out[row + kHalf][column] : &out[row][column + kHalf]);
    }
  }
};

template <class Tile>
void decode_codes(const std::byte* tile, CacheRole role, FloatTile& out) {
  if (role == CacheRole::Keys)
    return reinterpret_cast<const Tile*>(tile)->template decode<CacheRole::Keys>(out);
  reinterpret_cast<const Tile*>(tile)->template decode<CacheRole::Values>(out);
}

ptrdiff_t tile_bytes(TensorType type) {
  if (type == TensorType::F16) return sizeof(F16Tile);
  if (type == TensorType::Q8_0) return sizeof(Int8Tile);
  if (type == TensorType::Q4_0) return sizeof(Int4Tile);
  fail("the cache cannot be of type {}; choose F16, Q8_0 or Q4_0", type_info(type).name);
}

const PagedCache& cache_of(const AttentionOp& op, CacheRole role) {
  return role == CacheRole::Keys ? op.keys : op.values;
}

}  // namespace

size_t page_bytes(TensorType type, int kv_heads, int head_size) {
  return tile_bytes(type) * kv_heads * ceil_div(head_size, kTileSide);
}

CacheHead::CacheHead(const AttentionOp& op, CacheRole role, int sequence, int kv_head)
    : type_(cache_of(op, role).type),
      role_(role),
      tiles_(ceil_div(role == CacheRole::Keys ? op.head_size : op.cached_value_size(), kTileSide)),
      tile_bytes_(tile_bytes(type_)),
      page_bytes_(tile_bytes_ * tiles_ * op.kv_heads),
      first_tile_(cache_of(op, role).pages + tile_bytes_ * tiles_ * kv_head),
      page_table_(op.batch.page_table + ptrdiff_t{sequence} * op.batch.page_table_stride) {}

void CacheHead::store(int position, const float* values) const {
  for (int index = 0; index < tiles_; ++index, values += kTileSide) {
    TileRow scaled;
    for (int i = 0; i < kTileSide; ++i) scaled[i] = values[i] * kCacheScale;
    std::byte* tile = address(position / kPageTokens, index);
    if (type_ == TensorType::F16) {
      reinterpret_cast<F16Tile*>(tile)->put(scaled, position % kPageTokens, role_);
    } else if (type_ == TensorType::Q8_0) {
      reinterpret_cast<Int8Tile*>(tile)->put(scaled, position % kPageTokens, role_);
    } else {
      reinterpret_cast<Int4Tile*>(tile)->put(scaled, position % kPageTokens, role_);
    }
  }
}

void CacheHead::decode(int page, int index, FloatTile& out) const {
  const std::byte* tile = address(page, index);
  if (type_ == TensorType::F16) {
    reinterpret_cast<const F16Tile*>(tile)->decode(out);
  } else if (type_ == TensorType::Q8_0) {
    decode_codes<Int8Tile>(tile, role_, out);
  } else {
    decode_codes<Int4Tile>(tile, role_, out);
  }
}

}  // namespace trivet::cpu
