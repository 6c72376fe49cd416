// The first of the experts' two decode kernels.
#pragma once

#include "kernels/expert/pair_stream.h"
#include "kernels/expert/slots.h"

namespace trivet::kernels {

/// Which two rows a lane group multiplies.
enum class GateStep : uint8_t {
  Both,  ///< the same row of gate and of up
  /// If gate and up differ in format, each takes a launch of its own.
  Gate,
  Up,
  Ungated,  ///< two rows of the one matrix, a chunk apart
};

struct GateArguments {
  Slots slots;
  SlotMatrices gate;
  SlotMatrices up;
  const float* x = nullptr;
  float* gates = nullptr;  ///< keeps the gate's results from GateStep::Gate for GateStep::Up
  Activation activation;
  GateStep step = GateStep::Both;
  bool gives_int8 = false;

  constexpr int chunks_per_group() const { return step == GateStep::Ungated ? 2 : 1; }
};

/// A work-group makes one chunk of hidden values, with eight lanes for each, or two chunks of an ungated
/// expert. The grid is (work-groups of an expert, slots, tokens).
template <Thread T, class Input, class Format>
struct ExpertGate {
  static constexpr int kLaneGroup = 8;
  static constexpr int kThreads = kLaneGroup * kChunk;
  static constexpr bool kIsLight = Format::kRegisters <= 5;
  static constexpr int kGroupsPerUnit = kIsLight ? 3 : 2;
  using Shape = StreamShape<kLaneGroup, kIsLight ? 2 : 4, true>;
  static constexpr int kValueBytes = 2 * kChunk * sizeof(float);

  GateArguments op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const auto [group, slot, token] = t.group();
    const ExpertChoice choice = op.slots.at(token, slot);
    if (choice.expert == BankChoices::kElsewhere) return;
    const ExpertMatrices gate = op.gate.of(op.slots, slot);
    const ExpertMatrices up = op.up.of(op.slots, slot);
    const auto format = format_for<Format>(gate.first.type);
    const Input input{t.local() + kValueBytes, chunks_in(op.gate.columns())};
    const int stride = row_stride(format, input.chunks);
    const bool is_ungated = op.step == GateStep::Ungated;
    const int row = group * op.chunks_per_group() * kChunk + t.id() / kLaneGroup;
    const int second_row = is_ungated ? row + kChunk : row;
    const std::array rows{expert_row(gate, choice.expert, row, stride),
                          expert_row(up, choice.expert, second_row, stride)};

    const auto locate = [=](int index) { return ChunkPlace{index < input.chunks, rows, index}; };
    PairStream<T, Format, Shape, decltype(locate)> stream(t, format, input.chunks, locate);
    const int last_row = op.gate.rows() - 1;
    const Floats2 biases{{bias_of(gate, choice.expert, row < last_row ? row : last_row),
                          bias_of(up, choice.expert, second_row < last_row ? second_row : last_row)}};
    stage(t, row_at(op.x, token, op.gate.columns()), input);

    const Floats2 sums = stream.multiply(t, input);
    float gated = sum_lanes<kLaneGroup>(t, sums[0]) + biases[0];
    const float lifted = sum_lanes<kLaneGroup>(t, sums[1]) + biases[1];
    float* kept = op.gates + (token * op.slots.count() + slot) * op.slots.chunks * kChunk + row;
    if (op.step == GateStep::Gate) {
      if (t.id() % kLaneGroup == 0) *kept = gated;
      return;
    }
    if (op.step == GateStep::Up) gated = *kept;
    // In an ungated expert, a lane group's second lane takes the second row.
    const bool is_second = is_ungated && t.id() % kLaneGroup == 1;
    const float times = is_ungated ? 1.0F : UpClamp::of(op.activation).apply(lifted);
    const float hidden = activate<T, SiluForm::Product>(op.activation, is_second ? lifted : gated) * times;
    store(t, (is_second ? second_row : row) <= last_row ? choice.weight * hidden : 0.0F);
  }

 private:
  TRIVET_DEVICE void stage(const T& t, const float* x, const Input& input) const {
    for (int piece = t.id(); piece < round_up(4 * input.chunks, T::kLanes); piece += kThreads)
      input.put(t, piece, load_eight(x, 8 * piece, op.gate.columns()));
    t.local_barrier();
  }

  TRIVET_DEVICE void store(const T& t, float value) const {
    if (t.id() % kLaneGroup < 2)
      element<float>(t.local(), t.id() % kLaneGroup * kChunk + t.id() / kLaneGroup) = value;
    t.local_barrier();
    if (t.id() >= T::kLanes) return;
    const auto [group, slot, token] = t.group();
    const int chunk = group * op.chunks_per_group() + t.id() / 4;
    const bool has_piece = t.id() / 4 < op.chunks_per_group() && chunk < op.slots.chunks;
    const int chunks = op.slots.count() * op.slots.chunks;
    // The other lanes get a piece past the end, which `put` does not store.
    const int piece = 4 * (has_piece ? slot * op.slots.chunks + chunk : chunks) + t.id() % 4;
    const auto values = element<Floats8>(t.local(), t.id() % 8);
    if (op.gives_int8) return Int8Input<T>{op.slots.hidden_of(token), chunks}.put(t, piece, values);
    F16Input<T>{op.slots.hidden_of(token), chunks}.put(t, piece, values);
  }
};

}  // namespace trivet::kernels
