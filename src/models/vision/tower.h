#pragma once

#include <span>
#include <vector>

#include "models/needs.h"
#include "models/vision/tower_network.h"

namespace trivet {

class Model;

/// A vision tower whose file has been checked. As a Model does, it builds blocks in the memory that it is
/// given, and loads no weights itself.
class VisionTower {
 public:
  /// Throws unless the file's kind of tower is known, fits the model, and uses all of its vision tensors.
  VisionTower(ModelFile file, const Model& model, ImageTokenLimits limits);
  VisionTower(const VisionTower&) = delete;
  VisionTower& operator=(const VisionTower&) = delete;

  const ModelFile& file() const { return file_; }
  const TowerNetwork& network() const { return network_; }
  const ImageFormat& format() const { return network_.format; }
  const ModelNeeds& needs() const { return needs_; }
  ImageTokenLimits limits() const { return limits_; }
  int output_width() const { return output_width_; }

  std::vector<TowerBlock> build(ModelMemory& memory) const;

 private:
  void check_tensors(const Settings& settings);

  ModelFile file_;
  int output_width_;
  ImageTokenLimits limits_;
  TowerNetwork network_;
  ModelNeeds needs_;
};

}  // namespace trivet
