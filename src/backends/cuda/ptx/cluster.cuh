// Thread block clusters, whose work-groups write to each other's local memory. They need compute capability
// 9.0.
#pragma once

#include "backends/cuda/ptx/async_barrier.cuh"

namespace trivet::cuda {

/// The work-groups of a cluster. They lie along x.
inline constexpr int kClusterGroups = 16;

/// A barrier for all threads of the cluster. Call it between opening a ClusterExchange and using it.
TRIVET_DEVICE void sync_cluster() {
  asm volatile(
      "fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed.aligned;"
      "barrier.cluster.wait.aligned;" ::
          : "memory");
}

/// Local memory through which the work-groups of a cluster write to each other's Inbox, in numbered rounds
/// and without fences. No group may send a round before all have read the round that is kInboxes earlier.
template <class Inbox, int kInboxes>
class ClusterExchange {
 public:
  TRIVET_DEVICE void open() {
    if (threadIdx.x < kInboxes) signals_[threadIdx.x].start(1);
  }

  TRIVET_DEVICE const Inbox& inbox(unsigned round) const { return inboxes_[round % kInboxes]; }

  /// One thread calls this in each round, with the bytes that come from all groups.
  TRIVET_DEVICE void expect(unsigned round, int bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(&signal(round))),
        "r"(bytes)
        : "memory");
  }

  /// Writes to the inbox of `group`, at the offset that `place` has in the sender's own inbox.
  template <int kCount>
  TRIVET_DEVICE void send(unsigned round, int group, const kernels::Pack<float, kCount>& place,
                          kernels::Pack<float, kCount> values) {
    const uint32_t to = address_in(group, &place);
    const uint32_t done = address_in(group, &signal(round));
    if constexpr (kCount == 2) {
      asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.f32 [%0], {%2, %3}, [%1];"
                   :
                   : "r"(to), "r"(done), "f"(values[0]), "f"(values[1])
                   : "memory");
    } else {
      asm volatile(
          "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%2, %3, %4, %5}, [%1];"
          :
          : "r"(to), "r"(done), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3])
          : "memory");
    }
  }

  /// Gives the round's inbox, once all its bytes have come.
  TRIVET_DEVICE const Inbox& receive(unsigned round) {
    signal(round).wait_for_phase(static_cast<int>(round / kInboxes));
    return inbox(round);
  }

 private:
  TRIVET_DEVICE AsyncBarrier& signal(unsigned round) { return signals_[round % kInboxes]; }

  static TRIVET_DEVICE uint32_t address_in(int group, const void* own) {
    uint32_t address = shared_address(own);
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(group));
    return address;
  }

  std::array<Inbox, kInboxes> inboxes_;
  std::array<AsyncBarrier, kInboxes> signals_;
};

/// Launches a kernel whose local memory is a Kernel::Local. Like any other, it may overlap the kernel before
/// it.
template <class Kernel>
class ClusterLauncher {
 public:
  explicit ClusterLauncher(const CudaQueue& queue) : queue_(queue) {}

  /// How many clusters run at once. With 0, the card or the build cannot run the kernel.
  int resident() {
    if (resident_ < 0) resident_ = set_up();
    return resident_;
  }

  void launch(Kernel kernel, int clusters) {
    queue_.select();
    const cudaLaunchConfig_t config = configuration(clusters);
    void* argument = &kernel;
    queue_.check(cudaLaunchKernelExC(&config, entry(), &argument), "launching a kernel");
  }

 private:
  static constexpr size_t kLocalBytes = sizeof(typename Kernel::Local);

  static const void* entry() {
    return reinterpret_cast<const void*>(run_kernel<Kernel, Kernel::kThreads, 1>);
  }

  int set_up() {
    queue_.select();
    cudaFuncAttributes attributes{};
    queue_.check(cudaFuncGetAttributes(&attributes, entry()), "loading a kernel");
    if (attributes.ptxVersion < 90 || kLocalBytes > queue_.local_bytes) return 0;
    queue_.check(cudaFuncSetAttribute(entry(), cudaFuncAttributeMaxDynamicSharedMemorySize, kLocalBytes),
                 "loading a kernel");
    const cudaLaunchConfig_t config = configuration(1);
    int clusters = 0;
    if (cudaFuncSetAttribute(entry(), cudaFuncAttributeNonPortableClusterSizeAllowed, 1) == cudaSuccess &&
        cudaOccupancyMaxActiveClusters(&clusters, entry(), &config) == cudaSuccess) {
      return clusters;
    }
    // The card has no clusters of this size. Clear the error: the caller uses the portable kernels.
    cudaGetLastError();
    return 0;
  }

  cudaLaunchConfig_t configuration(int clusters) {
    attributes_[0].id = cudaLaunchAttributeClusterDimension;
    attributes_[0].val.clusterDim = {kClusterGroups, 1, 1};
    attributes_[1].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes_[1].val.programmaticStreamSerializationAllowed = 1;
    return {.gridDim = dim3(kClusterGroups, clusters),
            .blockDim = dim3(Kernel::kThreads),
            .dynamicSmemBytes = kLocalBytes,
            .stream = queue_.stream,
            .attrs = attributes_.data(),
            .numAttrs = 2};
  }

  const CudaQueue& queue_;
  std::array<cudaLaunchAttribute, 2> attributes_{};
  int resident_ = -1;
};

}  // namespace trivet::cuda
