// CUDA's runtime, under the names that the templates in backends/common use.
#pragma once

#include "backends/cuda/queue.h"

namespace trivet::cuda {

struct CudaApi {
  using Queue = CudaQueue;
  using Status = cudaError_t;
  using EventHandle = cudaEvent_t;
  using GraphHandle = cudaGraph_t;
  using ExecutableHandle = cudaGraphExec_t;

  static constexpr Status kSuccess = cudaSuccess;
  static constexpr Status kNotReady = cudaErrorNotReady;
  static constexpr Status kNoMemory = cudaErrorMemoryAllocation;
  static constexpr Status kPeerAlreadyEnabled = cudaErrorPeerAccessAlreadyEnabled;
  static constexpr unsigned kUntimedEvent = cudaEventDisableTiming;
  static constexpr unsigned kIndependentStream = cudaStreamNonBlocking;
  static constexpr auto kAnyDirection = cudaMemcpyDefault;
  static constexpr auto kRelaxedCapture = cudaStreamCaptureModeRelaxed;
  static constexpr const char* kNcclLibrary = "libnccl.so.2";

  static constexpr auto clear_error = cudaGetLastError;
  static constexpr auto select_card = cudaSetDevice;
  static constexpr auto can_access_peer = cudaDeviceCanAccessPeer;
  static constexpr auto enable_peer_access = cudaDeviceEnablePeerAccess;

  static constexpr auto query_memory = cudaMemGetInfo;
  static constexpr auto allocate = cudaMalloc;
  static constexpr auto allocate_pinned = cudaHostAlloc;
  static constexpr auto release = cudaFree;
  static constexpr auto release_pinned = cudaFreeHost;
  static constexpr auto copy = cudaMemcpyAsync;
  static constexpr auto fill = cudaMemsetAsync;

  /// The CPU computes from these weights too, and is faster on huge pages, which cudaHostAlloc does not give.
  static Status allocate_pinned_weights(void** data, size_t bytes);
  static Status release_pinned_weights(void* data);

  static constexpr auto create_stream = cudaStreamCreateWithFlags;
  static constexpr auto destroy_stream = cudaStreamDestroy;
  static constexpr auto query_stream = cudaStreamQuery;
  static constexpr auto synchronize_stream = cudaStreamSynchronize;

  static constexpr auto begin_capture = cudaStreamBeginCapture;
  static constexpr auto end_capture = cudaStreamEndCapture;
  static constexpr auto destroy_graph = cudaGraphDestroy;
  static constexpr auto instantiate_graph = cudaGraphInstantiateWithFlags;
  static constexpr auto launch_graph = cudaGraphLaunch;
  static constexpr auto destroy_executable = cudaGraphExecDestroy;

  static constexpr auto create_event = cudaEventCreateWithFlags;
  static constexpr auto destroy_event = cudaEventDestroy;
  static constexpr auto record_event = cudaEventRecord;
  static constexpr auto query_event = cudaEventQuery;
  static constexpr auto wait_for_event = cudaStreamWaitEvent;
};

}  // namespace trivet::cuda
