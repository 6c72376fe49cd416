// The kernel of RopeOp.
#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/rms_norm.h"
#include "base/arithmetic.h"

namespace trivet::cpu {

void axis_rope(const RopeOp& op, ThreadPool& pool) {
  const int pairs = op.rope.dimensions / 2;
  pool.parallel_for(op.tokens, [&](int token) {
    std::array<float, kMaxHeadSize / 2> cosines;
    std::array<float, kMaxHeadSize / 2> sines;
    for (int pair = 0; pair < pairs; ++pair) {
      cosines[pair] = std::cos(op.angle_of(pair, token)) * op.rope.magnitude;
      sines[pair] = std::sin(op.angle_of(pair, token)) * op.rope.magnitude;
    }
    std::array<float, kMaxHeadSize> normed;
    for (int head = 0; head < op.heads; ++head) {
      float* x = op.x + (ptrdiff_t{token} * op.heads + head) * op.head_stride;
      NormalizedRow(x, op.head_size, op.norm).read(0, round_up(op.head_size, kLanes), normed.data());
      std::copy_n(normed.begin(), op.head_size, x);
      for (int pair = 0; pair < pairs; ++pair) {
        const int first = op.column_of(pair, 0);
        const int second = op.column_of(pair, 1);
        x[first] = normed[first] * cosines[pair] - normed[second] * sines[pair];
        x[second] = normed[second] * cosines[pair] + normed[first] * sines[pair];
      }
    }
  });
}

}  // namespace trivet::cpu
