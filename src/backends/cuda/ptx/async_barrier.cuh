// Hopper's bulk copies (TMA) into local memory, and the mbarrier that waits for them.
#pragma once

#include "backends/cuda/ptx/mma.cuh"

namespace trivet::cuda {

/// A barrier in local memory. Its phases count from 0, and each ends when all arrivals and copies are in.
struct AsyncBarrier {
  uint64_t state;

  TRIVET_DEVICE void start(int arrivals) {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], %1; fence.proxy.async.shared::cta;" ::"r"(shared_address(this)),
        "r"(arrivals)
        : "memory");
  }

  TRIVET_DEVICE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  /// Arrives, and starts a copy to local memory that the phase waits for too.
  TRIVET_DEVICE void arrive_with_copy(std::byte* to, const std::byte* from, int bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %3;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], %3, [%0];" ::"r"(
            shared_address(this)),
        "r"(shared_address(to)), "l"(from), "r"(bytes)
        : "memory");
  }

  TRIVET_DEVICE void wait_for_phase(int phase) {
    asm volatile(
        "{ .reg .pred ended;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
        "@!ended bra again; }" ::"r"(shared_address(this)),
        "r"(phase & 1)
        : "memory");
  }
};

}  // namespace trivet::cuda
