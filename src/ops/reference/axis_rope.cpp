#include "ops/reference/axis_rope.h"

#include <cmath>

#include "ops/reference/functions.h"
#include "ops/reference/rounding.h"

namespace trivet::reference {

std::vector<Estimate> axis_rope(const RopeOp& op) {
  std::vector<Estimate> out;
  std::vector<float> angles(op.rope.dimensions / 2);
  for (int index = 0; index < op.tokens * op.heads; ++index) {
    const Row stored = read_row(op.x, index, op.head_stride);
    Row head(stored.begin(), stored.begin() + op.head_size);
    if (op.norm.weight != nullptr) {
      const double factor = 1 / std::sqrt(mean_square(head, op.norm.epsilon));
      for (int i = 0; i < op.head_size; ++i) head[i] = head[i].times(factor * op.norm.weight[i]);
    }
    // Attention keeps no more of these values, so a device's sines need not be better.
    round_to_11_bits(head);
    for (int pair = 0; pair < std::ssize(angles); ++pair) {
      const int position = op.positions.values[op.axes[pair] * op.positions.axis_stride + index / op.heads];
      angles[pair] = static_cast<float>(position) * op.rope.frequencies[pair];
    }
    rotate(head, {angles.data(), op.rope.dimensions, op.rope.pairing, op.rope.magnitude}, 1);
    out.insert(out.end(), head.begin(), head.end());
    out.insert(out.end(), stored.begin() + op.head_size, stored.end());
  }
  return out;
}

}  // namespace trivet::reference
