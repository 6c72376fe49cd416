#include "models/activation_layout.h"

#include <cstdint>
#include <numeric>

#include "base/arithmetic.h"
#include "device/memory.h"

namespace trivet {

ActivationLayout::ActivationLayout(int hidden_width, const std::vector<int>& carried_widths)
    : widths_{hidden_width} {
  widths_.insert(widths_.end(), carried_widths.begin(), carried_widths.end());
}

int ActivationLayout::most_tokens() const {
  // Half of what an `int` holds, which leaves room for alignment and checksums.
  constexpr int64_t kMaxValues = int64_t{1} << 30;
  return static_cast<int>(kMaxValues / std::accumulate(widths_.begin(), widths_.end(), int64_t{0}));
}

int ActivationLayout::start(int array, int tokens) const {
  int values = 0;
  for (int i = 0; i < array; ++i) values += round_up(tokens * widths_[i], kBufferAlignment / sizeof(float));
  return values;
}

}  // namespace trivet
