// The second of the experts' two decode kernels.
#pragma once

#include "kernels/expert/pair_stream.h"
#include "kernels/expert/slots.h"

namespace trivet::kernels {

/// A lane group computes two outputs. The grid is (row tiles, tokens).
template <Thread T, class Input, class Format>
struct ExpertDown {
  static constexpr int kThreads = 256;
  static constexpr int kLaneGroup = 64;
  static constexpr int kRows = 2 * kThreads / kLaneGroup;
  static constexpr int kGroupsPerUnit = Format::kRegisters <= 9 && !Rare<Format> ? 3 : 2;
  using Shape = StreamShape<kLaneGroup, 3, false>;
  /// Local memory holds this, and then the input.
  struct alignas(16) Local {
    std::array<ExpertChoice, kMaxChosenExperts + 1> choices;
    std::array<Floats2, kThreads / T::kLanes> sums;
  };
  /// The router finished two kernels earlier, so the choices and the weights can be read before the hidden
  /// values exist.
  static constexpr bool kOverlapsPrevious = true;

  Slots slots;
  SlotMatrices down;
  float* out;
  bool accumulate;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int token = t.group().y;
    const int lane = t.id() % kLaneGroup;
    const int first_row = t.group().x * kRows + t.id() / kLaneGroup * 2;
    const auto format = format_for<Format>(down.routed.first.type);
    const int stride = row_stride(format, slots.chunks);
    const Input input{t.local() + sizeof(Local), slots.count() * slots.chunks};
    auto* choices = element<Local>(t.local(), 0).choices.data();
    if (t.id() < slots.count()) choices[t.id()] = slots.at(token, t.id());
    t.local_barrier();

    const float slots_per_chunk = 1.0F / static_cast<float>(slots.chunks);
    const auto locate = [&](int index) {
      if (index >= input.chunks) return ChunkPlace{};
      const auto slot = static_cast<int>((static_cast<float>(index) + 0.5F) * slots_per_chunk);
      const int expert = choices[slot].expert;
      if (expert == BankChoices::kElsewhere) return ChunkPlace{};
      const ExpertMatrices matrices = down.of(slots, slot);
      return ChunkPlace{true,
                        {expert_row(matrices, expert, first_row, stride),
                         expert_row(matrices, expert, first_row + 1, stride)},
                        index - slot * slots.chunks};
    };
    PairStream<T, Format, Shape, decltype(locate)> stream(t, format, slots.chunks, locate);
    // Lanes 0 and 1 store a row each.
    const int row = first_row + lane;
    const bool stores = lane < 2 && row < down.rows();
    float value = stores ? weighted_biases(choices, row) : 0.0F;

    t.wait_for_previous();
    if (stores && accumulate) value += row_at(out, token, down.rows())[row];
    for (int i = t.id(); i < Input::bytes(input.chunks) / 16; i += kThreads)
      element<Words4>(input.memory, i) = element<Words4>(slots.hidden_of(token), i);
    t.local_barrier();
    value += lane_group_sum(t, stream.multiply(t, input));
    if (stores) row_at(out, token, down.rows())[row] = value;
  }

 private:
  /// Even lanes get the total of the first row, and odd lanes that of the second.
  static TRIVET_DEVICE float lane_group_sum(const T& t, const Floats2& own) {
    constexpr int kSubGroups = kLaneGroup / T::kLanes;
    auto& sums = element<Local>(t.local(), 0).sums;
    const Floats2 pair{{sum_lanes<T::kLanes>(t, own[0]), sum_lanes<T::kLanes>(t, own[1])}};
    if (t.id() % T::kLanes == 0) sums[t.id() / T::kLanes] = pair;
    t.local_barrier();
    float total = 0;
#pragma unroll
    for (int i = 0; i < kSubGroups; ++i) total += sums[t.id() / kLaneGroup * kSubGroups + i][t.id() % 2];
    return total;
  }

  TRIVET_DEVICE float weighted_biases(const ExpertChoice* choices, int row) const {
    float sum = 0;
    if (down.routed.bias == nullptr && down.shared.bias == nullptr) return sum;
    for (int slot = 0; slot < slots.count(); ++slot) {
      const auto [expert, weight] = choices[slot];
      if (expert != BankChoices::kElsewhere)
        sum = T::fma(weight, bias_of(down.of(slots, slot), expert, row), sum);
    }
    return sum;
  }
};

}  // namespace trivet::kernels
