#include <cmath>

#include "backends/cpu/kernels/recurrent/kernels.h"
#include "backends/cpu/kernels/recurrent/values.h"

namespace trivet::cpu {
namespace {

void normalize_gated_head(const GatedNormOp& op, const Run& run, int head) {
  const auto line = [&](const auto& rows) {
    return StridedValues{op.type, run.offset(rows, 0, head), op.head_size};
  };
  const StridedValues x = line(op.x);
  Floats squares{};
  for (int i = 0; i < op.head_size; i += kLanes) {
    const Floats value = x.read(op.x.data, i);
    squares = multiply_add(value, value, squares);
  }
  const float factor =
      1 / std::sqrt(sum_of_lanes(squares) / static_cast<float>(op.head_size) + op.norm.epsilon);

  const StridedValues weight{op.norm.weight.type, 0, op.head_size};
  const StridedValues gate = line(op.norm.gate);
  const StridedValues out = line(op.out);
  for (int i = 0; i < op.head_size; i += kLanes) {
    const Floats gain = weight.read(op.norm.weight.data, i) * silu(gate.read(op.norm.gate.data, i));
    out.write(op.out.data, i, x.read(op.x.data, i) * factor * gain);
  }
}

void normalize_mamba_group(const MambaNormOp& op, ptrdiff_t token, int first) {
  float* y = op.y + token * op.channels();
  Floats squares{};
  for (int head = first; head < first + op.group_size; head += op.head_size) {
    for (int i = head; i < head + op.head_size; i += kLanes) {
      const int left = head + op.head_size - i;
      const Floats x = load_up_to(left, op.x + token * op.x_stride + i);
      const Floats gate = load_up_to(left, op.gate + token * op.channels() + i);
      const Floats value =
          multiply_add(x, splat(op.skips[head / op.head_size]), load_up_to(left, y + i)) * silu(gate);
      squares = multiply_add(value, value, squares);
      store_up_to(left, value, y + i);
    }
  }
  const float factor = 1 / std::sqrt(sum_of_lanes(squares) / static_cast<float>(op.group_size) + op.epsilon);
  for (int i = first; i < first + op.group_size; i += kLanes) {
    const int left = first + op.group_size - i;
    store_up_to(left, load_up_to(left, y + i) * factor * load_up_to(left, op.weight + i), y + i);
  }
}

}  // namespace

void gated_norm(ThreadPool& pool, const GatedNormOp& op) {
  const auto body = [&](int row) {
    const Run run{.sequence = row / op.tokens, .first = row % op.tokens};
    for (int head = 0; head < op.heads; ++head) normalize_gated_head(op, run, head);
  };
  pool.parallel_for(op.sequences * op.tokens, body, ThreadPool::Schedule::Guided);
}

void mamba_norm(ThreadPool& pool, const MambaNormOp& op) {
  const auto body = [&](int item) {
    normalize_mamba_group(op, item / op.groups, item % op.groups * op.group_size);
  };
  pool.parallel_for(op.tokens * op.groups, body, ThreadPool::Schedule::Guided);
}

}  // namespace trivet::cpu
