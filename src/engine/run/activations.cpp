#include "engine/run/activations.h"

#include <cstdint>
#include <numeric>

#include "base/arithmetic.h"

namespace trivet {

ActivationLayout::ActivationLayout(const Hyperparameters& sizes) : widths_{sizes.width} {
  widths_.insert(widths_.end(), sizes.carried_widths.begin(), sizes.carried_widths.end());
}

int ActivationLayout::most_tokens() const {
  // Half of what an `int` holds, which leaves room for alignment and checksums.
  constexpr int64_t kMostValues = int64_t{1} << 30;
  return static_cast<int>(kMostValues / std::accumulate(widths_.begin(), widths_.end(), int64_t{0}));
}

int ActivationLayout::start(int array, int tokens) const {
  int values = 0;
  for (int i = 0; i < array; ++i) values += round_up(tokens * widths_[i], kBufferAlignment / sizeof(float));
  return values;
}

Pass ActivationLayout::pass(Ops& ops, const Span& buffer, int tokens, const int32_t* ids) const {
  Pass pass{
      .ops = &ops, .tokens = tokens, .ids = ids, .residual = buffer.as<float>(), .sum = buffer.as<float>()};
  for (int i = 1; i < arrays(); ++i) pass.carried.at(i - 1) = array(buffer, i, tokens);
  return pass;
}

}  // namespace trivet
