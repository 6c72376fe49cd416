#pragma once

#include <memory>

#include "device/ops.h"

namespace trivet {

/// Room for what blocks compute on their way, one row for each token. All layers share it.
struct Activations {
  float* q = nullptr;
  float* k = nullptr;
  float* v = nullptr;
  float* attended = nullptr;
  float* hidden = nullptr;
};

/// Some tokens on their way through the layers.
struct Pass {
  Ops* ops = nullptr;
  int tokens = 0;
  float* residual = nullptr;  ///< [tokens][width]
  Activations activations;
};

/// The half of a layer in which tokens see each other: residual += f(residual).
class Mixer {
 public:
  virtual ~Mixer() = default;
  virtual void forward(const Pass& pass, const RaggedBatch& batch) const = 0;
};

/// The half in which each token is on its own: residual += f(residual).
class FeedForward {
 public:
  virtual ~FeedForward() = default;
  virtual void forward(const Pass& pass) const = 0;
};

struct Layer {
  std::unique_ptr<const Mixer> mixer;
  std::unique_ptr<const FeedForward> feed_forward;
};

}  // namespace trivet
