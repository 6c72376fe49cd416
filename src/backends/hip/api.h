// HIP's runtime, under the names that the templates in backends/common use. ROCm 5.2 to 7 have all of these.
#pragma once

#include "backends/hip/queue.h"

namespace trivet::hip {

struct HipApi {
  using Queue = HipQueue;
  using Status = hipError_t;
  using EventHandle = hipEvent_t;
  using GraphHandle = hipGraph_t;
  using ExecutableHandle = hipGraphExec_t;

  static constexpr Status kSuccess = hipSuccess;
  static constexpr Status kNotReady = hipErrorNotReady;
  static constexpr Status kNoMemory = hipErrorOutOfMemory;
  static constexpr Status kPeerAlreadyEnabled = hipErrorPeerAccessAlreadyEnabled;
  /// Without hipEventReleaseToSystem, what a card wrote before an event may still be only in its caches.
  static constexpr unsigned kUntimedEvent = hipEventDisableTiming | hipEventReleaseToSystem;
  static constexpr unsigned kIndependentStream = hipStreamNonBlocking;
  static constexpr auto kAnyDirection = hipMemcpyDefault;
  static constexpr auto kRelaxedCapture = hipStreamCaptureModeRelaxed;
  static constexpr const char* kNcclLibrary = "librccl.so.1";

  static constexpr auto clear_error = hipGetLastError;
  static constexpr auto select_card = hipSetDevice;
  static constexpr auto can_access_peer = hipDeviceCanAccessPeer;
  static constexpr auto enable_peer_access = hipDeviceEnablePeerAccess;

  static constexpr auto query_memory = hipMemGetInfo;
  static constexpr Status (*allocate)(void**, size_t) = hipMalloc;
  static constexpr Status (*allocate_pinned)(void**, size_t, unsigned) = hipHostMalloc;
  static constexpr auto release = hipFree;
  static constexpr auto release_pinned = hipHostFree;
  static constexpr auto copy = hipMemcpyAsync;
  static constexpr auto fill = hipMemsetAsync;

  /// A card does not cache coherent memory, and would fetch a block's scales over the bus at each use.
  static Status allocate_pinned_weights(void** data, size_t bytes) {
    return allocate_pinned(data, bytes, hipHostMallocNonCoherent);
  }
  static constexpr auto release_pinned_weights = hipHostFree;

  static constexpr auto create_stream = hipStreamCreateWithFlags;
  static constexpr auto destroy_stream = hipStreamDestroy;
  static constexpr auto query_stream = hipStreamQuery;
  static constexpr auto synchronize_stream = hipStreamSynchronize;

  static constexpr auto begin_capture = hipStreamBeginCapture;
  static constexpr auto end_capture = hipStreamEndCapture;
  static constexpr auto destroy_graph = hipGraphDestroy;
  static constexpr auto instantiate_graph = hipGraphInstantiateWithFlags;
  static constexpr auto launch_graph = hipGraphLaunch;
  static constexpr auto destroy_executable = hipGraphExecDestroy;

  static constexpr auto create_event = hipEventCreateWithFlags;
  static constexpr auto destroy_event = hipEventDestroy;
  static constexpr auto record_event = hipEventRecord;
  static constexpr auto query_event = hipEventQuery;
  static constexpr auto wait_for_event = hipStreamWaitEvent;
};

}  // namespace trivet::hip
