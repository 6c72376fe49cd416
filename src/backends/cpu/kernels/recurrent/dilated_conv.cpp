#include <algorithm>
#include <array>

#include "backends/cpu/kernels/recurrent/kernels.h"
#include "backends/cpu/simd/math.h"

namespace trivet::cpu {
namespace {

constexpr int kDilatedChannels = 256;

/// Takes `count` channels from `first` through a sequence's run.
void convolve_dilated(const DilatedConvOp& op, int sequence, ptrdiff_t first, int count) {
  std::array<std::array<float, kDilatedChannels>, Conv::kMaxWidth> taps{};
  for (int i = 0; i < count * op.width; ++i)
    taps[i % op.width][i / op.width] = op.weight[first * op.width + i];

  const ptrdiff_t start = op.batch.run_starts[sequence];
  const int tokens = op.batch.run_starts[sequence + 1] - op.batch.run_starts[sequence];
  for (int token = 0; token < tokens; ++token) {
    float* out = op.out + (start + token) * op.channels + first;
    for (int i = 0; i < count; i += kLanes) {
      Floats sum{};
      for (int tap = 0; tap < op.width; ++tap) {
        const float* input = op.input(sequence, token + tap * op.dilation) + first;
        sum = multiply_add(load<Floats>(&taps[tap][i]), load_up_to(count - i, input + i), sum);
      }
      store_up_to(count - i, load_up_to(count - i, out + i) + silu(sum), out + i);
    }
  }
  for (int cell = 0; cell < op.cells(); ++cell)
    std::copy_n(op.input(sequence, tokens + cell) + first, count, op.cell(sequence, cell) + first);
}

}  // namespace

void dilated_conv(ThreadPool& pool, const DilatedConvOp& op) {
  const int pieces = ceil_div(op.channels, kDilatedChannels);
  pool.parallel_for(op.batch.sequences * pieces, [&](int item) {
    const int sequence = item / pieces;
    const int first = item % pieces * kDilatedChannels;
    if (op.batch.slots[sequence] >= 0)
      convolve_dilated(op, sequence, first, std::min(kDilatedChannels, op.channels - first));
  });
}

}  // namespace trivet::cpu
