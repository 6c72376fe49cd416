// Kernels for activations that pass between devices: their checksums, and the sum of an all-reduce.
#pragma once

#include "kernels/reduce.h"
#include "ops/checksum.h"
#include "ops/ops.h"

namespace trivet::kernels {

/// One work-group for each run of words.
template <Thread T>
struct Checksum {
  static constexpr int kThreads = 256;
  static constexpr int kSubGroups = kThreads / T::kLanes;

  ChecksumOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int run = t.group().x;
    uint32_t sum = 0;
#pragma unroll
    for (int offset = 0; offset < ChecksumOp::kRunWords; offset += kThreads) {
      const int index = run * ChecksumOp::kRunWords + offset + t.id();
      if (index < op.count) sum += checksum_term(op.words[index], index);
    }
    sum = sum_lanes<T::kLanes>(t, sum);
    if (t.id() % T::kLanes == 0) element<uint32_t>(t.local(), t.id() / T::kLanes) = sum;
    t.barrier();
    if (t.id() != 0) return;

    sum = checksum_start(*op.serial, op.tag);
    for (int i = 0; i < kSubGroups; ++i) sum += element<uint32_t>(t.local(), i);
    if (op.damaged == nullptr) {
      op.checksums[run] = sum;
    } else if (op.checksums[run] != sum) {
      *op.damaged = 1;
    }
  }
};

template <Thread T>
void checksum(Queue& queue, const ChecksumOp& op) {
  T::launch(queue, Checksum<T>{op}, {ceil_div(op.count, ChecksumOp::kRunWords)},
            Checksum<T>::kSubGroups * sizeof(uint32_t));
}

template <Thread T>
struct Add {
  static constexpr int kThreads = 256;

  AddOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int index = t.group().x * kThreads + t.id();
    if (index >= op.values) return;
    float total = 0;
    for (int term = 0; term < op.term_count; ++term) total += row_at(op.terms, term, op.term_stride)[index];
    op.sum[index] += total;
  }
};

template <Thread T>
void add(Queue& queue, const AddOp& op) {
  T::launch(queue, Add<T>{op}, {ceil_div(op.values, Add<T>::kThreads)}, 0);
}

}  // namespace trivet::kernels
