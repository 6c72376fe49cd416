// Hopper's asynchronous matrix instructions, which a warp group of four warps issues together.
#pragma once

#include "backends/cuda/ptx/mma.cuh"

namespace trivet::cuda {

/// A wgmma matrix descriptor for 8 x 8 tiles in local memory, with their strides along and across the summed
/// axis.
TRIVET_DEVICE uint64_t describe_tiles(const std::byte* first, uint64_t along, uint64_t across) {
  return ((shared_address(first) & 0x3FFFFU) >> 4) | (along >> 4 << 16) | (across >> 4 << 32);
}

#define TRIVET_TILE(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
#define TRIVET_FOUR_TILES(i) TRIVET_TILE(i), TRIVET_TILE(i + 1), TRIVET_TILE(i + 2), TRIVET_TILE(i + 3)

/// Starts sums += a * b, for 32, 128 or 256 columns of b.
TRIVET_DEVICE void wgmma(std::array<Sums, 4>& sums, const Fragment& a, uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15 "
      "}, {%16, %17, %18, %19}, %20, 1, 1, 1, 0;"
      : TRIVET_FOUR_TILES(0)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

TRIVET_DEVICE void wgmma(std::array<Sums, 16>& sums, const Fragment& a, uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, "
      "%21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, "
      "%40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, "
      "%59, %60, %61, %62, %63 "
      "}, {%64, %65, %66, %67}, %68, 1, 1, 1, 0;"
      : TRIVET_FOUR_TILES(0), TRIVET_FOUR_TILES(4), TRIVET_FOUR_TILES(8), TRIVET_FOUR_TILES(12)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

TRIVET_DEVICE void wgmma(std::array<Sums, 32>& sums, const Fragment& a, uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, "
      "%21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, "
      "%40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, "
      "%59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, "
      "%78, %79, %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, "
      "%97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, "
      "%113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127 "
      "}, {%128, %129, %130, %131}, %132, 1, 1, 1, 0;"
      : TRIVET_FOUR_TILES(0), TRIVET_FOUR_TILES(4), TRIVET_FOUR_TILES(8), TRIVET_FOUR_TILES(12),
        TRIVET_FOUR_TILES(16), TRIVET_FOUR_TILES(20), TRIVET_FOUR_TILES(24), TRIVET_FOUR_TILES(28)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

#undef TRIVET_FOUR_TILES
#undef TRIVET_TILE

/// Call it between writing registers and the wgmma instructions that read them.
TRIVET_DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

/// Closes a batch of wgmma instructions.
TRIVET_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits until at most kPending batches still run.
template <int kPending>
TRIVET_DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// Keeps the compiler from moving a register's use across this point.
TRIVET_DEVICE void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
TRIVET_DEVICE void pin(uint32_t& value) { asm volatile("" : "+r"(value)::"memory"); }

}  // namespace trivet::cuda
