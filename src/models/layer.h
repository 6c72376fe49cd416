#pragma once

#include <array>
#include <memory>

#include "ops/ops.h"

namespace trivet {

/// Some tokens on their way through the layers.
struct Pass {
  static constexpr int kMaxCarried = 3;

  Ops* ops = nullptr;
  int tokens = 0;
  const int32_t* ids = nullptr;  ///< [tokens]
  float* residual = nullptr;     ///< [tokens][width]: the embedding at first, and the head's input at last
  /// Where a block adds its result: the residual stream, or in a row split this device's term of the sum.
  float* sum = nullptr;
  /// What else an architecture hands from block to block: [tokens][Hyperparameters::carried_widths[i]].
  std::array<float*, kMaxCarried> carried{};
};

/// A step's sequences. The two differ in their page tables.
struct Batch {
  RaggedBatch whole;
  /// For an op on a window cache, whose pages are used again once they have left the window.
  RaggedBatch in_window;
};

/// The half of a layer in which tokens see each other: sum += f(residual).
class Mixer {
 public:
  virtual ~Mixer() = default;
  virtual void forward(const Pass& pass, const Batch& batch) const = 0;
};

/// The half in which each token is on its own: sum += f(residual). The model's last one is given only the
/// tokens that logits are wanted for.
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
