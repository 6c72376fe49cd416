#pragma once

#include <cstddef>
#include <vector>

#include "device/memory.h"
#include "models/layer.h"
#include "models/loading/hyperparameters.h"

namespace trivet {

/// How what passes from block to block lies in one buffer: the residual stream, then each carried array.
/// They are packed for a step's own number of tokens, so that they cross a link in one short copy.
class ActivationLayout {
 public:
  explicit ActivationLayout(const Hyperparameters& sizes);

  int arrays() const { return static_cast<int>(widths_.size()); }
  int width(int array) const { return widths_[array]; }
  float* array(const Span& buffer, int index, int tokens) const {
    return buffer.as<float>() + start(index, tokens);
  }
  /// The most tokens in a step. Ops and links count a step's values in an `int`.
  int most_tokens() const;
  /// Of all arrays together.
  int values(int tokens) const { return start(arrays() - 1, tokens) + tokens * widths_.back(); }

  Pass pass(Ops& ops, const Span& buffer, int tokens, const int32_t* ids) const;

 private:
  int start(int array, int tokens) const;

  std::vector<int> widths_;
};

}  // namespace trivet
