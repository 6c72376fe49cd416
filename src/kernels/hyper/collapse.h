// The second half of a HyperPreOp: from its sums to its gates and output. The output needs only the gate pre,
// so the first work-groups do the Sinkhorn iterations while the others, one or more for each token, read the
// streams.
#pragma once

#include "kernels/hyper/gates.h"
#include "kernels/hyper/update.h"
#include "kernels/reduce.h"

namespace trivet::kernels::hyper {

template <Thread T, class Form, class Gates>
TRIVET_DEVICE typename Form::Values collapsed(const Form& form, const Gates& pre,
                                              const StreamValues<Form>& held) {
  typename Form::Values sum{};
#pragma unroll
  for (int i = 0; i < Form::kCapacity; ++i) {
    if (i < form.count) add_scaled<T>(sum, pre[i], form.widen(held[i]));
  }
  return sum;
}

template <class Values>
TRIVET_DEVICE Values normalized(Values values, float factor, const Values& weight) {
#pragma unroll
  for (size_t i = 0; i < values.size(); ++i) values[i] = values[i] * factor * weight[i];
  return values;
}

template <Thread T, class Form>
struct Collapse {
  static constexpr int kThreads = 256;
  static constexpr int kGroupsPerUnit = 4;
  static constexpr int kStride = kThreads * Form::kValues;
  static constexpr bool kOverlapsPrevious = true;

  using Values = typename Form::Values;
  using Pre = std::array<float, Form::kCapacity>;

  /// The start of local memory. A token's values before the norm may follow.
  struct alignas(16) Totals {
    std::array<float, Form::kCapacity + 1> sums;  ///< the products for pre, and the squares
    std::array<float, kThreads / T::kLanes> output_squares;
  };

  HyperPreOp op;
  int gate_tokens;  ///< the tokens of each work-group that computes gates
  int gate_groups;
  int slices;  ///< the work-groups of a token; one if there is a norm
  int slice_columns;
  bool keeps_values;  ///< in local memory for the norm; otherwise they are computed again

  TRIVET_DEVICE void operator()(const T& t) const {
    const Form form(op.shape);
    if (t.group().x < gate_groups) {
      const int first = t.group().x * gate_tokens;
      t.wait_for_previous();
      GateTile<T, Form>{t, kThreads, form.count, first, std::min(gate_tokens, op.shape.tokens - first)}
          .from_sums(op);
      return;
    }
    // The last tokens come first, as the kernel before has left them in the cache.
    const int token = op.shape.tokens - 1 - (t.group().x - gate_groups) / slices;
    const int first = (t.group().x - gate_groups) % slices * slice_columns;
    const int end = std::min(first + slice_columns, form.width);
    prefetch_columns(form, op.streams, {}, token, t.id(), first, slice_columns);
    t.wait_for_previous();

    // Clamped columns keep the loads ahead of the gates and free of branches.
    const auto load = [&](int column) {
      return load_streams(form, op.streams, token, std::min(column, end - Form::kValues));
    };
    int column = first + t.id() * Form::kValues;
    StreamValues<Form> held = load(column);
    const Pre pre = pre_gates(t, form, token);
    float squares = 0;
    for (; column < end; column += kStride) {
      const Values values = collapsed<T>(form, pre, held);
      if (column + kStride < end) held = load(column + kStride);
      squares += sum_of_squares<T>(values);
      if (op.norm.weight == nullptr) form.store(form.narrow(values), op.out, index_of(form, token, column));
      if (keeps_values) kept(t, column) = values;
    }
    if (op.norm.weight != nullptr) normalize(t, form, token, pre, squares);
  }

  static TRIVET_DEVICE Values& kept(const T& t, int column) {
    struct alignas(typename Form::Floats) Aligned {
      Values values;
    };
    return element<Aligned>(t.local() + sizeof(Totals), column / Form::kValues).values;
  }

  TRIVET_DEVICE Pre pre_gates(const T& t, const Form& form, int token) const {
    auto& sums = element<Totals>(t.local(), 0).sums;
    if (t.id() <= form.count) sums[t.id()] = total_of<T>(op, token, t.id() < form.count ? t.id() : -1);
    t.barrier();
    const float factor = mix_factor<T>(op, sums[form.count]);
    Pre pre{};
#pragma unroll
    for (int i = 0; i < Form::kCapacity; ++i) {
      if (i < form.count) pre[i] = PreGate<T>(op.gates, i)(sums[i] * factor);
    }
    return pre;
  }

  TRIVET_DEVICE void normalize(const T& t, const Form& form, int token, const Pre& pre, float squares) const {
    auto& output_squares = element<Totals>(t.local(), 0).output_squares;
    squares = sum_lanes<T::kLanes>(t, squares);
    if (t.id() % T::kLanes == 0) output_squares[t.id() / T::kLanes] = squares;
    t.barrier();
    float total = 0;
    for (const float part : output_squares) total += part;
    const float factor = inverse_rms<T>(total, form.width, op.norm.epsilon);
    for (int column = t.id() * Form::kValues; column < form.width; column += kStride) {
      const Values weight = Form::read(op.norm.weight, op.norm.type, column);
      const Values values = keeps_values
                                ? kept(t, column)
                                : collapsed<T>(form, pre, load_streams(form, op.streams, token, column));
      form.store(form.narrow(normalized(values, factor, weight)), op.out, index_of(form, token, column));
    }
  }
};

template <Thread T, class Form>
void collapse(Queue& queue, const HyperPreOp& op) {
  using Kernel = Collapse<T, Form>;
  constexpr int kSliceColumns = 2048;
  constexpr int kMaxKeptColumns = 8192;
  const auto& [tokens, count, width, type] = op.shape;
  const bool has_norm = op.norm.weight != nullptr;
  const size_t kept_bytes = sizeof(typename Kernel::Totals) + sizeof(float) * width;
  // Each slice repeats the sums over the slabs, so slicing pays only when there are few tokens.
  const int slice_columns = has_norm || tokens > queue.resident_groups ? width : kSliceColumns;
  const int gate_tokens = std::clamp(tokens / queue.resident_groups, 8, 32);
  const Kernel kernel{op,
                      gate_tokens,
                      op.gates.post != nullptr ? ceil_div(tokens, gate_tokens) : 0,
                      ceil_div(width, slice_columns),
                      slice_columns,
                      has_norm && width <= kMaxKeptColumns && kept_bytes <= queue.local_bytes};
  const size_t local =
      std::max(GateTile<T, Form>::bytes(count, gate_tokens), kernel.keeps_values ? kept_bytes : 0);
  T::launch(queue, kernel, {kernel.gate_groups + tokens * kernel.slices}, local);
}

}  // namespace trivet::kernels::hyper
