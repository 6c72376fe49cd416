#pragma once

#include <cstdint>
#include <string_view>

#include "files/model_file.h"
#include "models/architectures.h"
#include "models/loading/hyperparameters.h"

namespace trivet {

/// Turns the residual stream into logits.
struct OutputHead {
  RmsNorm norm;
  Linear linear;
};

/// Choices that change how a model is computed, but not what.
struct ModelOptions {
  bool fuses_hyper_connections = true;
};

/// A file that is known to hold a model which we run correctly. It loads no weights itself: it builds its
/// parts in the memory that it is given, so each may live on another device.
class Model {
 public:
  /// Throws unless the architecture is known, and every tensor and setting is as it should be and is used.
  explicit Model(ModelFile file, const ModelOptions& options = {});

  const ModelFile& file() const { return file_; }
  std::string_view architecture() const { return architecture_->name; }
  const Hyperparameters& hyperparameters() const { return hyperparameters_; }
  /// Whether the embedding table is also the output matrix.
  bool has_tied_output() const;
  uint64_t parameter_count() const;
  /// The bytes that the tensors take in the file.
  uint64_t stored_bytes() const;

  SlicedMatrix embedding(ModelMemory& memory) const;
  Layer layer(int index, ModelMemory& memory, const Shard& shard = {}) const;
  OutputHead output_head(ModelMemory& memory) const;

 private:
  void check_tensors() const;

  ModelFile file_;
  const Architecture* architecture_;
  Hyperparameters hyperparameters_;
  LayerBuilder build_layer_;
};

}  // namespace trivet
