// The warp-wide tensor-core instructions. A quad is four neighbouring lanes.
#pragma once

#include "backends/cuda/thread.cuh"

namespace trivet::cuda {

/// A 16 x 16 tile of F16 values. Lane c of quad r holds columns 2c and 2c + 1 of rows r and r + 8, and then
/// the same eight columns further on.
using Fragment = std::array<uint32_t, 4>;

/// A 16 x 8 tile of sums. Lane c of quad r holds columns 2c and 2c + 1 of row r, and then of row r + 8.
using Sums = std::array<float, 4>;

TRIVET_DEVICE uint32_t shared_address(const void* memory) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(memory));
}

/// sums += a * b, where `b_low` and `b_high` are two 8 x 8 tiles as `load_tiles` gives them.
TRIVET_DEVICE void mma(Sums& sums, const Fragment& a, uint32_t b_low, uint32_t b_high) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, "
      "%1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
#elif __CUDA_ARCH__ >= 750
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b_low : b_high));
  }
#else
  __trap();
#endif
}

/// Loads four 8 x 8 tiles of F16 values from local memory. Lane 8i + r gives the address of row r of tile i.
template <bool kTransposed>
TRIVET_DEVICE std::array<uint32_t, 4> load_tiles(const std::byte* row) {
  std::array<uint32_t, 4> tiles{};
#if __CUDA_ARCH__ >= 750
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3])
                 : "r"(shared_address(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3])
                 : "r"(shared_address(row))
                 : "memory");
  }
#endif
  return tiles;
}

}  // namespace trivet::cuda
