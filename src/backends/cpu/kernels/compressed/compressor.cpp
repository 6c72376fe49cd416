// A softmax is folded in token by token, so that an unfinished block needs three numbers for each channel.
#include "backends/cpu/kernels/compressed/entries.h"
#include "backends/cpu/kernels/compressed/kernels.h"

namespace trivet::cpu::compressed {
namespace {

/// An unfinished entry, in its sequence's state.
class OpenEntry {
 public:
  OpenEntry(const CompressOp& op, int sequence, int entry)
      : size_(op.entries.size),
        largest_(op.unfinished.of(op.batch, sequence) + entry % op.series * 3 * size_),
        total_(largest_ + size_),
        sum_(total_ + size_) {}

  void clear() const {
    std::fill_n(largest_, size_, -INFINITY);
    std::fill_n(total_, 2 * size_, 0.0F);
  }

  void add(const float* values, const float* scores, const float* bias) const {
    for (int i = 0; i < size_; i += kLanes) {
      const Floats score = load<Floats>(scores + i) + load<Floats>(bias + i);
      const Floats top = maximum(load<Floats>(largest_ + i), score);
      const Floats shrink = exp_of_negative(load<Floats>(largest_ + i) - top);
      const Floats weight = exp_of_negative(score - top);
      store(top, largest_ + i);
      store(multiply_add(load<Floats>(total_ + i), shrink, weight), total_ + i);
      store(multiply_add(load<Floats>(sum_ + i), shrink, weight * load<Floats>(values + i)), sum_ + i);
    }
  }

  Entry mean() const {
    Entry means;
    for (int i = 0; i < size_; i += kLanes)
      store(load<Floats>(sum_ + i) / load<Floats>(total_ + i), &means[i]);
    return means;
  }

 private:
  int size_;
  float* largest_;
  float* total_;
  float* sum_;
};

void compress_token(const CompressOp& op, int sequence, ptrdiff_t token) {
  const int position = op.batch.positions[token];
  if (position < 0) return;
  const int size = op.entries.size;
  const int block = position / op.entries.ratio;
  const int place = position % op.entries.ratio;
  for (int series = 0; series < op.series; ++series) {
    const int entry = block + op.series - 1 - series;
    const OpenEntry open(op, sequence, entry);
    if (position == op.start_of(entry)) open.clear();
    const ptrdiff_t offset = (token * op.series + series) * size;
    open.add(op.values + offset, op.scores + offset, op.position_bias + (place * op.series + series) * size);
  }
  if (place + 1 < op.entries.ratio) return;
  store_entry(OpenEntry(op, sequence, block).mean().data(), size, op.norm,
              Rotation(op.rope, position - place), op.entries.at(op.batch, sequence, block));
}

}  // namespace

void compress(const CompressOp& op, ThreadPool& pool) {
  pool.parallel_for(op.batch.sequences, [&](int sequence) {
    for (int token = op.batch.run_starts[sequence]; token < op.batch.run_starts[sequence + 1]; ++token)
      compress_token(op, sequence, token);
  });
}

}  // namespace trivet::cpu::compressed
