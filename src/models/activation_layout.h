#pragma once

#include <vector>

namespace trivet {

/// The arrays that pass from block to block, each with a row for every token. They lie in one buffer, packed
/// for a step's own number of tokens, so that they cross a link in one short copy.
class ActivationLayout {
 public:
  /// The first array is Pass::hidden.
  ActivationLayout(int hidden_width, const std::vector<int>& carried_widths);

  int arrays() const { return static_cast<int>(widths_.size()); }
  int width(int array) const { return widths_[array]; }
  /// How many values come before the array.
  int start(int array, int tokens) const;
  /// Of all arrays together.
  int values(int tokens) const { return start(arrays() - 1, tokens) + tokens * widths_.back(); }
  /// The most tokens in a step, given that ops and links count a step's values in an `int`.
  int most_tokens() const;

 private:
  std::vector<int> widths_;
};

}  // namespace trivet
