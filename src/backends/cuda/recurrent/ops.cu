#include "backends/cuda/thread.cuh"

#include "backends/cuda/families.h"
#include "backends/cuda/recurrent/prepare.cuh"
#include "backends/cuda/recurrent/scan.cuh"
#include "kernels/recurrent/ops.h"

namespace trivet::cuda {
namespace {

/// Older cards have too little local memory for the kernel, so it is not compiled for them.
template <class Kernel>
struct FromAmpere : Kernel {
  TRIVET_DEVICE void operator()([[maybe_unused]] const CudaThread& t) const {
#if __CUDA_ARCH__ >= 800
    Kernel::operator()(t);
#endif
  }
};

bool has_head_quads(const DeltaRuleOp& op) {
  return heads_in_fours(op.q, op) && heads_in_fours(op.k, op) && heads_in_fours(op.v, op) &&
         heads_in_fours(op.out, op);
}

template <TensorType kType>
void launch_chunks(kernels::Queue& queue, const DeltaRuleOp& op) {
  using Prepare = FromAmpere<PrepareChunks<kType>>;
  using Scan = FromAmpere<ScanChunks<kType>>;
  const ChunkScratch scratch(op);
  const int bands = op.runs.sequences * op.shape.value_heads * ceil_div(op.shape.value_size, Scan::kRows);
  CudaThread::launch(queue, Prepare{{op, scratch}}, {chunk_tiles().count(op.runs) * op.shape.key_heads},
                     sizeof(typename Prepare::Memory));
  const size_t claimed = bands <= queue.resident_groups ? kernels::exclusive_local_bytes(queue) : 0;
  CudaThread::launch(queue, Scan{{op, scratch}}, {bands}, std::max(claimed, sizeof(ChunkStages)));
}

/// Whether the loaded code has these kernels. A newer card may be running code that was compiled for an older
/// one.
bool runs_chunks(kernels::Queue& queue) {
  using Scan = FromAmpere<ScanChunks<TensorType::F32>>;
  const auto& own = static_cast<CudaQueue&>(queue);
  own.select();
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, run_kernel<Scan, Scan::kThreads, Scan::kGroupsPerUnit>),
        own.device_name, "loading a kernel");
  return attributes.ptxVersion >= 80 && queue.local_bytes >= sizeof(ChunkStages);
}

}  // namespace

bool ampere_delta(kernels::Queue& queue, const DeltaRuleOp& op) {
  if (op.update != StateUpdate::Delta || op.shape.key_size > kChunkKeys || !has_head_quads(op) ||
      !runs_chunks(queue))
    return false;
  with_value_type(op.type, [&]<TensorType kType>(std::integral_constant<TensorType, kType>) {
    launch_chunks<kType>(queue, op);
  });
  return true;
}

std::unique_ptr<RecurrentOps> recurrent_ops(kernels::Queue& queue, kernels::ChunkedDelta chunked) {
  return kernels::recurrent_ops<CudaThread>(queue, chunked);
}

}  // namespace trivet::cuda
