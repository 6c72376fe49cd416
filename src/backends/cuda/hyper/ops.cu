#include "backends/cuda/thread.cuh"

#include "backends/cuda/families.h"
#include "backends/cuda/hyper/cluster_pre.cuh"
#include "kernels/hyper/ops.h"

namespace trivet::cuda {
namespace {

/// Queues a ClusterPre and returns true, if the card can run it and its tile covers the width.
template <class Tile>
bool try_clusters(ClusterLauncher<ClusterPre<Tile>>& launcher, const HyperPreOp& op) {
  const int tokens = op.shape.tokens;
  const int group_columns = round_up(ceil_div(op.shape.width, kClusterGroups), 8);
  if (group_columns > Tile::kColumns || launcher.resident() == 0) return false;
  const int cluster_tokens = std::max(int{Tile::kTokens}, (tokens - 1) / launcher.resident() + 1);
  const float inverse_width = 1 / static_cast<float>(op.shape.width);
  const MeanSquare stream_mean{inverse_width / 4, op.rms_epsilon};
  const MeanSquare output_mean{inverse_width, op.norm.epsilon};
  launcher.launch({op, group_columns, cluster_tokens, stream_mean, output_mean},
                  (tokens - 1) / cluster_tokens + 1);
  return true;
}

/// The kernels for widths up to 4096, and up to 8192.
template <int kRowTiles, bool kUpdates>
class ClusterKernels {
 public:
  explicit ClusterKernels(const CudaQueue& queue) : narrow_(queue), wide_(queue) {}

  bool try_queue(const HyperPreOp& op) { return try_clusters(narrow_, op) || try_clusters(wide_, op); }

 private:
  ClusterLauncher<ClusterPre<HyperTile<16, kRowTiles, kUpdates>>> narrow_;
  ClusterLauncher<ClusterPre<HyperTile<8, kRowTiles, kUpdates>>> wide_;
};

class CudaHyperOps final : public kernels::hyper::PortableOps<CudaThread> {
 public:
  explicit CudaHyperOps(CudaQueue& queue) : PortableOps(queue), pre_(queue), fused_(queue), head_(queue) {}

 private:
  /// Below this, most threads of a cluster would be idle.
  static constexpr int kMinClusterWidth = 1024;
  /// Below this many tokens times width, the portable kernels are faster, since they spread the weights over
  /// all multiprocessors.
  static constexpr int64_t kMinClusterValues = 40 * 4096;

  void queue_pre(const HyperPreOp& op) override {
    if (!try_queue_clusters(op)) PortableOps::queue_pre(op);
  }

  bool try_queue_clusters(const HyperPreOp& op) {
    if (op.weights == nullptr || op.shape.type != TensorType::BF16 || op.shape.width < kMinClusterWidth ||
        !kernels::hyper::is_tuned(op.shape, op.streams, op.update) ||
        !kernels::hyper::is_tuned(op.shape, op.weights, op.norm.weight, op.out)) {
      return false;
    }
    const bool updates = op.update.x != nullptr;
    if (op.gates.post == nullptr) return !updates && head_.try_queue(op);
    if (int64_t{op.shape.tokens} * op.shape.width < kMinClusterValues) return false;
    return updates ? fused_.try_queue(op) : pre_.try_queue(op);
  }

  ClusterKernels<3, false> pre_;
  ClusterKernels<3, true> fused_;
  ClusterKernels<1, false> head_;
};

}  // namespace

std::unique_ptr<HyperOps> hyper_ops(kernels::Queue& queue) {
  return std::make_unique<kernels::hyper::PortableOps<CudaThread>>(queue);
}

std::unique_ptr<HyperOps> cluster_hyper_ops(kernels::Queue& queue) {
  return std::make_unique<CudaHyperOps>(static_cast<CudaQueue&>(queue));
}

}  // namespace trivet::cuda
