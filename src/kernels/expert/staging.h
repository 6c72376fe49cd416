// Copies the experts that a prompt needs from host memory into a staging buffer. Reading them in place would
// reach a third of the bus's bandwidth, since matmuls read each row in small pieces, once for every tile of
// tokens.
#pragma once

#include "kernels/formats/formats.h"
#include "ops/experts.h"

namespace trivet::kernels {

/// The grid is (pieces, experts).
template <Thread T>
struct CopyExperts {
  static constexpr int kThreads = 256;
  static constexpr int kEach = 4;

  const std::byte* from;
  std::byte* to;
  int step;  ///< from one expert to the next, in Words4
  int size;  ///< of one expert, in Words4
  const int* choices_of;

  TRIVET_DEVICE void operator()(const T& t) const {
    if (choices_of[t.group().y] == 0) return;
    const Words4* source = row_at(&element<Words4>(from, 0), t.group().y, step);
    Words4* target = row_at(&element<Words4>(to, 0), t.group().y, step);
    const int first = t.group().x * kEach * kThreads + t.id();
    // By value, so that nvcc loads all 16 bytes at once; word by word, so that hipcc keeps them in registers.
    const auto copy_of = [](Words4 quad) { return Words4{{quad[0], quad[1], quad[2], quad[3]}}; };
    std::array<Words4, kEach> words{};
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      if (first + i * kThreads < size) words[i] = copy_of(source[first + i * kThreads]);
    }
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      if (first + i * kThreads < size) target[first + i * kThreads] = words[i];
    }
  }
};

inline size_t expert_bytes(const ExpertMatrices& matrices) {
  return packed_row_bytes(matrices.first.type, matrices.first.columns) * matrices.row_step();
}

/// How many of the routed experts fit into the op's staging buffer.
inline int staging_capacity(const MixExpertsOp& op) {
  const size_t each =
      expert_bytes(op.routed.gate) + expert_bytes(op.routed.up) + expert_bytes(op.routed.down);
  return static_cast<int>(std::min<size_t>(op.staging.size() / each, op.routed.count));
}

/// Up to `count` experts, after the first `skipped`.
inline ExpertBank part_of_bank(ExpertBank bank, int skipped, int count) {
  for (ExpertMatrices* matrices : {&bank.gate, &bank.up, &bank.down}) {
    matrices->first.data += skipped * expert_bytes(*matrices);
    if (matrices->bias != nullptr) matrices->bias = row_at(matrices->bias, skipped, matrices->first.rows);
  }
  bank.first += skipped;
  bank.count = std::min(count, bank.count - skipped);
  return bank;
}

/// Copies the experts that have choices, and returns the bank in its new place.
template <Thread T>
ExpertBank stage_experts(Queue& queue, ExpertBank bank, const int* choices_of, std::byte* staging) {
  using Kernel = CopyExperts<T>;
  for (ExpertMatrices* matrices : {&bank.gate, &bank.up, &bank.down}) {
    if (matrices->first.rows == 0) continue;
    const auto step = static_cast<int>(expert_bytes(*matrices) / sizeof(Words4));
    const int size = step / matrices->row_step() * matrices->first.rows;
    T::launch(queue, Kernel{matrices->first.data, staging, step, size, choices_of},
              {ceil_div(size, Kernel::kEach * Kernel::kThreads), bank.count}, 0);
    matrices->first.data = staging;
    staging += bank.count * expert_bytes(*matrices);
  }
  return bank;
}

}  // namespace trivet::kernels
