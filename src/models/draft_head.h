#pragma once

#include "models/block.h"

namespace trivet {

/// A small network that guesses the tokens after the model's next one, from the model's own hidden states. It
/// runs on the device that gives the logits, and keeps its cache and state in the sequences' pages and slots.
class DraftHead {
 public:
  virtual ~DraftHead() = default;

  /// Reads the tokens of a step. Pass::hidden has the last layer's output for each, and may be overwritten.
  virtual void follow(const Pass& pass) const = 0;
  /// Writes to Pass::output the logits after one token of each sequence. A first guess goes on from the
  /// tokens that it has followed, and any other from the guess before. The sequences' state stays as it is.
  virtual void guess(const Pass& pass, bool is_first) const = 0;
};

}  // namespace trivet
