#include "backends/cpu/kernels/attention/cache_head.h"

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

ptrdiff_t tile_bytes(TensorType type) {
  if (type == TensorType::F16) return sizeof(F16Tile);
  if (type == TensorType::Q8_0) return sizeof(Int8Tile);
  fail("the cache cannot be of type {}; choose F16 or Q8_0", type_info(type).name);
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
      tiles_(ceil_div(op.head_size, kTileSide)),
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
    } else {
      reinterpret_cast<Int8Tile*>(tile)->put(scaled, position % kPageTokens, role_);
    }
  }
}

void CacheHead::decode(int page, int index, FloatTile& out) const {
  const std::byte* tile = address(page, index);
  if (type_ == TensorType::F16) {
    reinterpret_cast<const F16Tile*>(tile)->decode(out);
  } else if (role_ == CacheRole::Keys) {
    reinterpret_cast<const Int8Tile*>(tile)->decode<CacheRole::Keys>(out);
  } else {
    reinterpret_cast<const Int8Tile*>(tile)->decode<CacheRole::Values>(out);
  }
}

}  // namespace trivet::cpu
