#pragma once

#include <memory>
#include <string>
#include <vector>

#include "device/stream.h"
#include "engine/run/stage_memory.h"
#include "models/vision/tower.h"

namespace trivet {

/// All that a device keeps for a vision tower, sized for its largest tile. Planning builds this too.
struct TowerMemory {
  TowerMemory(std::shared_ptr<const VisionTower> vision_tower, StageMemory& memory);

  std::shared_ptr<const VisionTower> tower;
  std::vector<TowerBlock> blocks;
  OpLimits limits;
  Span workspace;
  /// As in TilePass.
  Mirrored pixels;
  Mirrored hidden;
  Mirrored output;
  KvCache cache;
  /// The arrays of its batch, and the patches' cells.
  Mirrored indices;
  /// In host memory: the values of TowerNetwork::position_table.
  Span position_table;
};

/// Runs a vision tower on one tile at a time, between the steps of its device.
class TowerRunner {
 public:
  /// Keeps references to both.
  TowerRunner(const TowerMemory& memory, Stream& stream);

  /// Reads the position embeddings, which stay on the host. Returns a text that names their values.
  std::string load();

  const ImageFormat& format() const { return memory_.tower->format(); }
  /// [tokens][the text model's width]
  std::vector<float> encode(const Image& tile);

 private:
  TilePass upload(const Image& tile);

  const TowerMemory& memory_;
  Stream& stream_;
  std::unique_ptr<Ops> ops_;
};

}  // namespace trivet
