#include "engine/plan/kernel_needs.h"

#include <algorithm>

#include "models/vision/tower.h"

namespace trivet {

KernelNeeds kernel_needs(const Model& model, const EngineOptions& options) {
  const ModelNeeds& recorded = model.needs();
  KernelNeeds needs{.formats = {recorded.formats.begin(), recorded.formats.end()},
                    .expert_formats = {recorded.expert_formats.begin(), recorded.expert_formats.end()},
                    .recurrent = recorded.op_families.contains(OpFamily::Recurrent),
                    .hyper = recorded.op_families.contains(OpFamily::HyperConnections),
                    .compressed = recorded.op_families.contains(OpFamily::CompressedAttention),
                    .mamba = recorded.op_families.contains(OpFamily::Mamba)};
  for (const int size : recorded.head_sizes)
    needs.heads.push_back({size, options.key_type, options.value_type});
  if (recorded.op_families.contains(OpFamily::LatentAttention))
    needs.heads.push_back({kMaxLatentKeySize, TensorType::F16, options.key_type, /*is_latent=*/true});
  if (const VisionTower* tower = model.tower().get()) {
    for (const TensorType format : tower->needs().formats) {
      if (std::ranges::count(needs.formats, format) == 0) needs.formats.push_back(format);
    }
    if (const TowerLayers& layers = tower->network().layers; layers.count > 0)
      needs.heads.push_back({layers.head_size, TensorType::F16, TensorType::F16});
  }
  return needs;
}

}  // namespace trivet
