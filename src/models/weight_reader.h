#pragma once

#include <string>
#include <string_view>

#include "models/hyperparameters.h"
#include "models/linear.h"
#include "models/model_memory.h"

namespace trivet {

/// Finds tensors by name, checks their shapes, and gives them a place in memory.
/// Names leave out the prefix, such as "blk.3.", and the ending ".weight" or ".bias".
class WeightReader {
 public:
  WeightReader(const ModelFile& file, const Hyperparameters& hyperparameters, ModelMemory& memory,
               std::string prefix = "");

  const Hyperparameters& hyperparameters() const { return hyperparameters_; }
  ModelMemory& memory() const { return memory_; }

  RmsNorm norm(std::string_view name, int width) const;
  SlicedMatrix matrix(std::string_view name, int inputs, int outputs) const;
  /// With a bias, if the file has one.
  Linear linear(std::string_view name, int inputs, int outputs) const;
  GatedLinear gated_linear(std::string_view gate, std::string_view up, int inputs, int outputs) const;

 private:
  const Tensor& weight(std::string_view name, int columns, int rows) const;

  const ModelFile& file_;
  const Hyperparameters& hyperparameters_;
  ModelMemory& memory_;
  std::string prefix_;
};

}  // namespace trivet
