// Brings what PrepareChunks has stored into local memory, a chunk ahead of its use.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "backends/cuda/ptx/async_barrier.cuh"
#include "backends/cuda/recurrent/chunk.cuh"

namespace trivet::cuda {

struct ChunkStage {
  ChunkKeys keys;
  ChunkWeights weights;
};

/// All threads of the work-group make the same calls. `turn` counts the chunks of a sequence.
struct ChunkStages {
  std::array<ChunkStage, 2> stages;
  std::array<AsyncBarrier, 2> arrivals;

  /// Starts loading a chunk. No thread may still use the stage of two turns before.
  TRIVET_DEVICE void fetch(int turn, const ChunkKeys& keys, const ChunkWeights& weights) {
    copy(stages[turn % 2].keys, keys, arrivals[turn % 2]);
    copy(stages[turn % 2].weights, weights, arrivals[turn % 2]);
  }

#if __CUDA_ARCH__ >= 900
  TRIVET_DEVICE void start() {
    if (threadIdx.x != 0) return;
    for (AsyncBarrier& arrival : arrivals) arrival.start(2);
  }

  /// Waits for the chunk's stage, and for all threads.
  TRIVET_DEVICE const ChunkStage& take(int turn) {
    __syncthreads();
    arrivals[turn % 2].wait_for_phase(turn / 2);
    return stages[turn % 2];
  }

  template <class Part>
  static TRIVET_DEVICE void copy(Part& to, const Part& from, AsyncBarrier& arrival) {
    if (threadIdx.x != 0) return;
    arrival.arrive_with_copy(reinterpret_cast<std::byte*>(&to), reinterpret_cast<const std::byte*>(&from),
                             sizeof to);
  }
#else
  TRIVET_DEVICE void start() {}

  TRIVET_DEVICE const ChunkStage& take(int turn) {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    return stages[turn % 2];
  }

  template <class Part>
  static TRIVET_DEVICE void copy(Part& to, const Part& from, AsyncBarrier& /*arrival*/) {
    for (unsigned i = 16 * threadIdx.x; i < sizeof to; i += 16 * blockDim.x)
      __pipeline_memcpy_async(reinterpret_cast<std::byte*>(&to) + i,
                              reinterpret_cast<const std::byte*>(&from) + i, 16);
  }
#endif
};

}  // namespace trivet::cuda
