// The causal convolution. A thread takes a strip of channels through a whole sequence.
#include "backends/cpu/kernels/recurrent/kernels.h"
#include "backends/cpu/kernels/recurrent/values.h"

namespace trivet::cpu {
namespace {

class ConvStrip {
 public:
  /// The channels in a strip. If channels are contiguous, a strip is several cache lines wide. Otherwise each
  /// channel is a memory stream of its own, and the cache holds few of those.
  static int width_for(const Conv& op) { return op.x.item_stride == 1 ? kMaxChannels : kLanes; }

  ConvStrip(const Conv& op, const Run& run, int first_channel)
      : op_(op),
        run_(run),
        first_(first_channel),
        count_(std::min(width_for(op), op.channels - first_channel)) {
    for (int tap = 0; tap < op.width; ++tap) {
      line(first_ * op.weight_channel_stride + tap * op.weight_tap_stride, op.weight_channel_stride)
          .read_all(op.weight, taps_[tap].data());
    }
    if (op.bias != nullptr) line(first_, 1).read_all(op.bias, bias_.data());
  }

  /// Loads the width - 1 cells before `next_cell`, in a ring of `cells`.
  void load_history(int next_cell, int cells) {
    for (int i = 0; i < op_.width - 1; ++i)
      cell_line(ring_cell(next_cell - (op_.width - 1) + i, cells))
          .read_all(op_.state.data, window_[i].data());
  }

  void store_history() const {
    for (int i = 0; i < op_.width - 1; ++i)
      cell_line(i).write_all(op_.state.data, input(run_.tokens + i).data());
  }

  /// Moves the cells of a linear state down, to make room for the run.
  void shift_cells(int cells) const {
    Row row;
    for (int cell = 0; cell + run_.tokens < cells; ++cell) {
      cell_line(cell + run_.tokens).read_all(op_.state.data, row.data());
      cell_line(cell).write_all(op_.state.data, row.data());
    }
  }

  void store_input(int token, int cell) const {
    cell_line(cell).write_all(op_.state.data, input(token + op_.width - 1).data());
  }

  /// Call it for each token in order.
  void convolve(int token) {
    Row& newest = window_[(token + op_.width - 1) % Conv::kMaxWidth];
    line(run_.offset(op_.x, token, first_), op_.x.item_stride).read_all(op_.x.data, newest.data());
    const StridedValues out = line(run_.offset(op_.out, token, first_), op_.out.item_stride);
    for (int i = 0; i < out.vectors(); ++i) {
      Floats sum = bias_[i];
      for (int tap = 0; tap < op_.width; ++tap) sum = multiply_add(taps_[tap][i], input(token + tap)[i], sum);
      out.write(op_.out.data, i * kLanes, op_.silu ? silu(sum) : sum);
    }
  }

 private:
  static constexpr int kMaxChannels = 256;

  using Row = std::array<Floats, kMaxChannels / kLanes>;

  StridedValues line(int64_t first, int64_t stride) const { return {op_.type, first, count_, stride}; }
  StridedValues cell_line(int cell) const {
    return line(run_.offset(op_.state, first_, cell), op_.state.channel_stride);
  }

  /// `index` counts from the oldest input of the history.
  const Row& input(int index) const { return window_[static_cast<unsigned>(index) % Conv::kMaxWidth]; }

  const Conv& op_;
  Run run_;
  int first_;
  int count_;
  std::array<Row, Conv::kMaxWidth> taps_;
  Row bias_{};
  std::array<Row, Conv::kMaxWidth> window_{};
};

/// Calls `work(strip, run, sequence)` for every strip of every sequence that has something to do.
template <class Work>
void for_each_strip(ThreadPool& pool, const Conv& op, const Work& work) {
  const int width = ConvStrip::width_for(op);
  const int strips = ceil_div(op.channels, width);
  const auto body = [&](int item) {
    const Run run = run_of(op, item / strips);
    if (run.padding || run.tokens == 0) return;
    ConvStrip strip(op, run, item % strips * width);
    work(strip, run, item / strips);
  };
  pool.parallel_for(op.runs.sequences * strips, body, ThreadPool::Schedule::Guided);
}

}  // namespace

void conv(ThreadPool& pool, const ConvOp& op) {
  for_each_strip(pool, op, [&](ConvStrip& strip, const Run& run, int /*sequence*/) {
    if (run.resumes) strip.load_history(0, op.width - 1);
    for (int token = 0; token < run.tokens; ++token) strip.convolve(token);
    if (has_state(op.state)) strip.store_history();
  });
}

void conv_update(ThreadPool& pool, const ConvUpdateOp& op) {
  for_each_strip(pool, op, [&](ConvStrip& strip, const Run& run, int sequence) {
    const bool ring = op.lengths != nullptr;
    const int next_cell = ring ? ring_cell(op.lengths[sequence], op.cells) : 0;
    strip.load_history(next_cell, op.cells);
    if (!ring) strip.shift_cells(op.cells);
    for (int token = 0; token < run.tokens; ++token) {
      strip.convolve(token);
      strip.store_input(token, ring_cell(token + (ring ? next_cell : -run.tokens), op.cells));
    }
  });
}

}  // namespace trivet::cpu
