#include "models/vision/tower.h"

#include <algorithm>
#include <utility>

#include "base/comma_list.h"
#include "base/fail.h"
#include "base/printable.h"
#include "files/vocabulary/keys.h"
#include "models/families/registry.h"
#include "models/model.h"
#include "models/weights/needs_recorder.h"

namespace trivet {
namespace {

const TowerKind& tower_kind(const ModelFile& file, const Model& model) {
  // A file that also has an audio tower names a projector for each.
  const auto name = file.metadata.get_or("clip.vision.projector_type",
                                         file.metadata.get_or<std::string>("clip.projector_type", ""));
  if (name.empty()) fail("{} is not an mmproj file with a vision tower", file.path.string());
  std::string known;
  for (const Family& family : families()) {
    for (const TowerKind& kind : family.towers) {
      add_to_list(known, kind.projector);
      if (kind.projector != name) continue;
      if (std::ranges::count(kind.architectures, model.architecture()) > 0) return kind;
      fail("{} has a {} tower, which is not for a {} model; use the model's own mmproj file",
           file.path.string(), name, model.architecture());
    }
  }
  fail("{} has a vision tower of the type '{}', but only these are supported: {}", file.path.string(),
       printable(name), known);
}

/// Drops an audio tower, and gives the layers' tensors the names that WeightReader looks for.
void keep_vision_tensors(ModelFile& file) {
  std::erase_if(file.tensors, [](const Tensor& tensor) {
    return tensor.name.starts_with("a.") || tensor.name.starts_with("mm.a.");
  });
  for (Tensor& tensor : file.tensors) {
    if (tensor.name.starts_with("v.")) tensor.name.erase(0, 2);
  }
}

}  // namespace

VisionTower::VisionTower(ModelFile file, const Model& model, ImageTokenLimits limits)
    : file_(std::move(file)), output_width_(model.hyperparameters().width), limits_(limits) {
  const TowerKind& kind = tower_kind(file_, model);
  keep_vision_tensors(file_);
  Settings settings(file_, "clip.vision");
  if (const int width = settings.integer("projection_dim", 1, kMaxWidth); width != output_width_) {
    fail("{} is for a model of width {}, but this one has {}; use the model's own mmproj file",
         file_.path.string(), width, output_width_);
  }
  network_ = kind.read({file_, settings, output_width_, limits});
  file_.index_tensors();
  if (format().has_grid_positions &&
      !model.file().metadata.contains(model.file().key("rope.dimension_sections")))
    fail("{} lacks the RoPE sections that images need; convert it again", model.file().path.string());
  const auto* tokens = model.file().metadata.find<std::vector<std::string>>(tokenizer_keys::kTokens);
  if (tokens != nullptr && std::ranges::count(*tokens, format().opening) == 0)
    fail("{} is for a model that has the token {}, and this one does not", file_.path.string(),
         format().opening);
  check_tensors(settings);
}

void VisionTower::check_tensors(const Settings& settings) {
  // Ops count an array's values in an `int`.
  constexpr int64_t kMaxValues = int64_t{1} << 30;
  const TowerLayers& layers = network_.layers;
  const int64_t widest = std::max({network_.width, network_.patch_values(), layers.inner_width,
                                   layers.heads * layers.head_size, output_width_});
  if (widest * network_.max_patches() > kMaxValues)
    fail("a tile of {} patches is too large; lower --image-max-tokens", network_.max_patches());

  NeedsRecorder recorder;
  build(recorder);
  needs_ = recorder.needs();
  for (const Tensor& tensor : file_.tensors) {
    if (recorder.was_asked_for(tensor) || settings.has_read(tensor)) continue;
    fail("{} has the vision tensor {}, which is not supported, and ignoring it could give wrong results",
         file_.path.string(), printable(tensor.name));
  }
}

std::vector<TowerBlock> VisionTower::build(ModelMemory& memory) const {
  const Hyperparameters sizes{
      .layers = network_.layers.count, .width = network_.width, .norm_epsilon = network_.norm_epsilon};
  std::vector<TowerBlock> blocks{network_.input({file_, sizes, memory})};
  for (int layer = 0; layer < sizes.layers; ++layer)
    blocks.push_back(network_.layer({file_, sizes, memory, layer}));
  blocks.push_back(network_.projector({file_, sizes, memory}));
  return blocks;
}

}  // namespace trivet
