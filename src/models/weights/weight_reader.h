#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "models/blocks/linear.h"
#include "models/settings/hyperparameters.h"
#include "models/weights/model_memory.h"
#include "models/weights/shard.h"

namespace trivet {

/// One of several matrices with the same input, which a file may have fused into one tensor.
struct FusablePart {
  std::string_view name;
  int outputs = 0;
  std::vector<Range> rows;  ///< those to take, or none for all
};

/// Finds tensors by name, checks their shapes, and reserves their memory.
/// Names leave out the prefix, such as "blk.3.", and the ending ".weight" or ".bias". Sizes are the whole
/// tensor's, whatever is cut from it.
class WeightReader {
 public:
  static constexpr int kNoLayer = -1;

  WeightReader(const ModelFile& file, const Hyperparameters& hyperparameters, ModelMemory& memory,
               int layer = kNoLayer, Shard shard = {});

  const Hyperparameters& hyperparameters() const { return hyperparameters_; }
  ModelMemory& memory() const { return memory_; }
  int layer() const { return layer_; }
  const Shard& shard() const { return shard_; }
  /// For weights that every device of a row split holds whole.
  WeightReader unsharded() const { return {file_, hyperparameters_, memory_, layer_}; }

  /// These two take a name with its ending. The shape has the row length first. A rotated tensor is
  /// refused: only the functions that return a Linear or a GatedLinear take one.
  const Tensor* find(std::string_view name) const;
  const Tensor& tensor(std::string_view name, const std::vector<int64_t>& shape) const;
  /// The block size of the matrix's format and of its rotation. A shard of its columns is a multiple of that.
  int column_granule(std::string_view name) const;

  RmsNorm norm(std::string_view name, int width) const;
  /// A vector as f32, or null if the file has none. The name has its ending.
  const float* floats_if_there(std::string_view name, int count) const;
  SlicedMatrix matrix(std::string_view name, int inputs, int outputs, const Cut& cut = {},
                      const MatrixUse& use = {}) const;
  /// Null if the file has none. An empty list takes all `rows`.
  const float* bias(std::string_view name, int outputs, const std::vector<Range>& rows = {}) const;
  Linear linear_without_bias(std::string_view name, int inputs, int outputs, const Cut& cut = {},
                             const MatrixUse& use = {}) const;
  /// With a bias, if the file has one. Of the parts that are cut by columns, the one with column 0 has it.
  Linear linear(std::string_view name, int inputs, int outputs, const Cut& cut = {}) const;
  /// As `linear` for each part. The file has them under their own names, or one after the other in the rows
  /// of `fused`; and the same goes for their biases. A part of a fused tensor is a range of its rows, not a
  /// copy.
  std::vector<Linear> fusable_linears(std::string_view fused, int inputs,
                                      std::initializer_list<FusablePart> parts) const;
  GatedLinear gated_linear(std::string_view gate, std::string_view up, int inputs, int outputs,
                           const Cut& cut = {}) const;

 private:
  const Tensor& maybe_rotated(std::string_view name, const std::vector<int64_t>& shape) const;
  const Tensor& weight(std::string_view name, int columns, int rows) const;
  TensorPart linear_part(std::string_view name, int inputs, int outputs, const Cut& cut) const;
  Rotation rotation_of(const TensorPart& part) const;

  const ModelFile& file_;
  const Hyperparameters& hyperparameters_;
  ModelMemory& memory_;
  int layer_;
  Shard shard_;
  std::string prefix_;
};

}  // namespace trivet
