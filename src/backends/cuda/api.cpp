#include "backends/cuda/api.h"

#include "base/os/host_memory.h"

namespace trivet::cuda {
namespace {

/// Whether kernels on the selected card can read registered memory at its host address.
bool reads_registered_memory() {
  int card = 0;
  int can = 0;
  return cudaGetDevice(&card) == cudaSuccess &&
         cudaDeviceGetAttribute(&can, cudaDevAttrCanUseHostPointerForRegisteredMem, card) == cudaSuccess &&
         can != 0;
}

}  // namespace

CudaApi::Status CudaApi::allocate_pinned_weights(void** data, size_t bytes) {
  if (!reads_registered_memory()) return allocate_pinned(data, bytes, cudaHostAllocDefault);
  std::byte* const pages = allocate_pages(bytes);
  if (pages != nullptr && cudaHostRegister(pages, bytes, cudaHostRegisterMapped) == cudaSuccess) {
    *data = pages;
    return kSuccess;
  }
  // Drivers report their limit on pinning by various errors.
  release_pages(pages);
  return kNoMemory;
}

CudaApi::Status CudaApi::release_pinned_weights(void* data) {
  if (!reads_registered_memory()) return release_pinned(data);
  const Status status = cudaHostUnregister(data);
  release_pages(static_cast<std::byte*>(data));
  return status;
}

}  // namespace trivet::cuda
