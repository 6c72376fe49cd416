// Kernels that write the streams.
#pragma once

#include "kernels/hyper/streams.h"

namespace trivet::kernels::hyper {

/// A thread's share of a HyperUpdate.
template <Thread T, class Form>
TRIVET_DEVICE StreamValues<Form> updated(const Form& form, const HyperUpdate& update, int token,
                                         const typename Form::Stored& x, const StreamValues<Form>& old) {
  std::array<typename Form::Values, Form::kCapacity> sums{};
  const auto add = [&](const auto& gates, const typename Form::Stored& term) {
    const auto values = form.widen(term);
#pragma unroll
    for (int j = 0; j < Form::kCapacity; ++j) {
      if (j < form.count) add_scaled<T>(sums[j], gates[j], values);
    }
  };
  add(form.gate_row(update.post, token), x);
#pragma unroll
  for (int i = 0; i < Form::kCapacity; ++i) {
    if (i < form.count) add(form.gate_row(update.comb, int64_t{token} * form.count + i), old[i]);
  }
  StreamValues<Form> held;
#pragma unroll
  for (int j = 0; j < Form::kCapacity; ++j) held[j] = form.narrow(sums[j]);
  return held;
}

/// Loads a thread's values. If there is an update, it is done and stored, and its result returned.
template <Thread T, class Form>
TRIVET_DEVICE StreamValues<Form> load_updated(const Form& form, const void* streams,
                                              const HyperUpdate& update, int token, int column) {
  StreamValues<Form> held = load_streams(form, streams, token, column);
  if (update.x == nullptr) return held;
  held = updated<T>(form, update, token, form.load(update.x, index_of(form, token, column)), held);
  store_streams(form, held, update.out, token, column);
  return held;
}

/// Prefetches what `load_updated` reads in some columns of a token. Item i is stream i, and item `count` is
/// x.
template <class Form>
TRIVET_DEVICE void prefetch_columns(const Form& form, const void* streams, const HyperUpdate& update,
                                    int token, int item, int first, int columns) {
  columns = std::min(columns, form.width - first);
  if (item < form.count) form.prefetch(streams, index_of(form, token, item, first), columns);
  if (item == form.count && update.x != nullptr)
    form.prefetch(update.x, index_of(form, token, first), columns);
}

template <Thread T, class Form>
struct Post {
  static constexpr int kThreads = 128;
  static constexpr int kColumns = kThreads * Form::kValues;
  static constexpr bool kOverlapsPrevious = true;

  HyperPostOp op;
  int slices;  ///< the work-groups of a token

  TRIVET_DEVICE void operator()(const T& t) const {
    const Form form(op.shape);
    const int token = t.group().x / slices;
    const int first = t.group().x % slices * kColumns;
    prefetch_columns(form, op.streams, op.update, token, t.id(), first, kColumns);
    if (first == 0 && t.id() == 0) prefetch_gates(form, token);
    t.wait_for_previous();
    const int column = first + t.id() * Form::kValues;
    if (column < form.width) load_updated<T>(form, op.streams, op.update, token, column);
  }

  TRIVET_DEVICE void prefetch_gates(const Form& form, int token) const {
    const FloatForm<T, Form> floats(op.shape);
    floats.prefetch(op.update.post, int64_t{token} * form.count, form.count);
    floats.prefetch(op.update.comb, int64_t{token} * form.count * form.count, form.count * form.count);
  }
};

template <Thread T, class Form>
void post(Queue& queue, const HyperPostOp& op) {
  const int slices = ceil_div(op.shape.width, Post<T, Form>::kColumns);
  T::launch(queue, Post<T, Form>{op, slices}, {op.shape.tokens * slices}, 0);
}

template <Thread T>
struct Expand {
  static constexpr int kThreads = 256;

  HyperExpandOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const AnyStreams<T> form(op.shape);
    const int token = t.group().x;
    for (int column = t.id(); column < form.width; column += kThreads) {
      form.store(form.load(op.x, index_of(form, token, column)), op.streams,
                 index_of(form, token, t.group().y, column));
    }
  }
};

}  // namespace trivet::kernels::hyper
