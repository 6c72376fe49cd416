#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "files/model_file.h"
#include "models/family.h"
#include "models/needs.h"

namespace trivet {

class VisionTower;

/// A model file that has been checked, with its architecture's network. It loads no weights itself: it builds
/// blocks in the memory that it is given, so each layer may live on another device.
class Model {
 public:
  /// Throws unless the architecture is known, and every tensor and setting is valid and is used.
  explicit Model(ModelFile file, const ModelOptions& options = {});
  /// For an architecture that need not be in the registry.
  Model(ModelFile file, const Architecture& architecture, const ModelOptions& options = {});

  const ModelFile& file() const { return file_; }
  const ModelOptions& options() const { return options_; }
  std::string_view architecture() const { return architecture_; }
  const Hyperparameters& hyperparameters() const { return hyperparameters_; }
  const ModelNeeds& needs() const { return needs_; }
  /// Null if the model reads only text.
  const std::shared_ptr<const VisionTower>& tower() const { return tower_; }
  /// Whether nobody asked for the tower, so that a plan may leave it out if the model would not fit with it.
  bool is_tower_optional() const { return is_tower_optional_; }
  void set_tower(std::shared_ptr<const VisionTower> tower, bool is_optional) {
    tower_ = std::move(tower);
    is_tower_optional_ = is_optional;
  }
  /// Whether all of its recurrent state has a StateCommit. If not, undoing a draft takes a snapshot.
  bool commits_all_state() const { return commits_all_state_; }
  /// Why the model cannot be split by rows, or empty if it can.
  const std::string& row_split_obstacle() const { return network_.row_split_obstacle; }
  /// Empty for a model that generates text.
  const std::optional<Pooling>& pooling() const { return network_.pooling; }
  /// Layers that share a cache stay on one device. These two give a layer before which the model can be cut,
  /// or the number of layers: the first from `layer` on, and the nearest to it.
  int next_cut(int layer) const;
  int nearest_cut(int layer) const;
  ActivationLayout activations() const { return {hyperparameters_.width, network_.carried_widths}; }
  /// How many values a token's output has. Throws if the model has no head for that output.
  int output_width(Output output) const { return find_head(output).width; }
  uint64_t parameter_count() const;
  /// The bytes that the tensors take in the file.
  uint64_t stored_bytes() const;

  bool can_have_draft_head() const { return network_.draft_head != nullptr; }
  /// Why the model has no draft head, or empty if it has one. A file's MTP block that cannot be read only
  /// gives such a reason.
  const std::string& draft_head_obstacle() const { return draft_head_obstacle_; }
  /// The bytes that a guess of the draft head reads, over those that a token reads.
  float guess_cost() const { return guess_cost_; }
  /// Takes the MTP block of another file as the draft head. Throws if it does not suit the model.
  void read_draft_head(const ModelFile& file);

  std::shared_ptr<const DraftHead> draft_head(ModelMemory& memory) const;
  Blocks input(ModelMemory& memory) const;
  Blocks layer(int index, ModelMemory& memory, const Shard& shard = {}) const;
  Blocks head(Output output, ModelMemory& memory) const;

 private:
  void read_network(const Architecture& architecture, const ModelOptions& options);
  const Head& find_head(Output output) const;
  void set_draft_head(ModelFile block);

  ModelFile mtp_block_;
  std::string draft_head_obstacle_;
  float guess_cost_ = 0;
  ModelFile file_;
  ModelOptions options_;
  std::string_view architecture_;
  Hyperparameters hyperparameters_;
  Network network_;
  ModelNeeds needs_;
  std::shared_ptr<const VisionTower> tower_;
  bool is_tower_optional_ = false;
  bool commits_all_state_ = true;
};

}  // namespace trivet
