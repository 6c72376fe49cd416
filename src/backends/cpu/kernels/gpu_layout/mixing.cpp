// MixExpertsOp for experts in the GPUs' layout. A call may last only 100 microseconds, so one token takes
// just two parallel loops: one for the gate and up matrices, and one for the down matrices.
#include "backends/cpu/kernels/gpu_layout/mixing.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "backends/cpu/kernels/activation.h"
#include "backends/cpu/kernels/gpu_layout/multiply.h"
#include "backends/cpu/kernels/prefetch.h"

namespace trivet::cpu::gpu_layout {
namespace {

static_assert(kTileRows == kChunk, "a tile of the gate gives one chunk of the down matrix's input");

/// A token that is routed to an expert.
struct Assignment {
  int expert;  ///< counted from the bank's first
  int token;
  int slot;  ///< among the token's choices
  float weight;
};

/// One matrix of every expert in a bank.
class BankMatrices {
 public:
  explicit BankMatrices(const ExpertMatrices& matrices)
      : matrices_(matrices), kernel_(matrices.first.type, matrices.first.columns) {}

  const RowKernel& kernel() const { return kernel_; }
  int tiles() const { return ceil_div(matrices_.first.rows, kTileRows); }

  Tile tile(int expert, int index) const {
    const ptrdiff_t row = ptrdiff_t{expert} * matrices_.row_step() + ptrdiff_t{index} * kTileRows;
    return {matrices_.first.data + row * kernel_.stride,
            std::min(kTileRows, matrices_.first.rows - index * kTileRows)};
  }

  /// Adds the biases of the rows from `row` on.
  Floats with_bias(Floats sums, ptrdiff_t expert, int row) const {
    const int rows = matrices_.first.rows;
    return matrices_.bias == nullptr ? sums
                                     : sums + load_up_to(rows - row, matrices_.bias + expert * rows + row);
  }

 private:
  const ExpertMatrices& matrices_;
  RowKernel kernel_;
};

/// Inputs for one kernel, in the op's scratch.
struct InputRows {
  InputRows(const RowKernel& kernel, std::byte* start)
      : form(kernel.form), bytes(input_bytes(form, kernel.chunks)), data(start) {}

  std::byte* operator[](size_t row) const { return data + row * bytes; }

  InputForm form;
  size_t bytes;
  std::byte* data;
};

/// Adds one bank's results to the output.
class BankMixer {
 public:
  /// `assignments` is not empty, and lies at the start of the op's scratch.
  BankMixer(const MixExpertsOp& op, const ExpertBank& bank, std::span<Assignment> assignments)
      : op_(op),
        hidden_size_(bank.hidden()),
        is_gated_(bank.is_gated()),
        gate_(bank.gate),
        up_(is_gated_ ? bank.up : bank.gate),
        down_(bank.down),
        assignments_(assignments),
        gate_inputs_(gate_.kernel(), op.scratch + round_up(assignments.size_bytes(), kCacheLine)),
        up_inputs_(up_.kernel(), gate_inputs_[up_.kernel().form == gate_inputs_.form ? 0 : op.tokens]),
        hidden_(down_.kernel(), up_inputs_[op.tokens]) {
    std::ranges::sort(assignments, {},
                      [](const Assignment& a) { return std::tuple(a.expert, a.token, a.slot); });
    for (int i = 0; i < std::ssize(assignments); ++i) {
      if (i == 0 || assignments[i].expert != assignments[i - 1].expert) starts_[experts_++] = i;
    }
    starts_[experts_] = static_cast<int>(assignments.size());
  }

  void run(ThreadPool& pool, const std::function<void()>& meanwhile = {}) const {
    constexpr auto kGuided = ThreadPool::Schedule::Guided;
    pool.parallel_for(op_.tokens, [&](int token) { store_token(token); });
    pool.parallel_for(
        experts_ * gate_.tiles(), [&](int item) { gate_tile(item); }, kGuided, meanwhile);
    // A thread takes the same rows of every expert, so that each sum has one writer and a fixed order.
    pool.parallel_for(
        down_.tiles(), [&](int tile) { add_down_tile(tile); }, kGuided);
  }

 private:
  using Pointers = std::array<const std::byte*, kTileTokens>;

  /// The experts that have assignments are numbered by `place`. Past the last, this gives the first again.
  int expert_at(int place) const { return assignments_[starts_[place % experts_]].expert; }

  void store_token(int token) const {
    const float* x = op_.x + ptrdiff_t{token} * op_.width;
    store_row(gate_inputs_.form, x, op_.width, gate_inputs_[token]);
    if (up_inputs_.form != gate_inputs_.form) store_row(up_inputs_.form, x, op_.width, up_inputs_[token]);
  }

  /// Computes 32 hidden values for each of an expert's tokens. The tile stays in the cache among them.
  void gate_tile(int item) const {
    const int place = item / gate_.tiles();
    const int tile = item % gate_.tiles();
    const int expert = expert_at(place);
    const Tile up = up_.tile(expert, tile);
    // A thread claims runs of items, so its next one is likely this one's neighbour.
    const Tile next = gate_.tile(expert_at((item + 1) / gate_.tiles()), (item + 1) % gate_.tiles());
    for (int first = starts_[place]; first < starts_[place + 1]; first += kTileTokens) {
      const size_t count = std::min(kTileTokens, starts_[place + 1] - first);
      Pointers gate_inputs;
      Pointers up_inputs;
      for (size_t t = 0; t < count; ++t) {
        gate_inputs[t] = gate_inputs_[assignments_[first + t].token];
        up_inputs[t] = up_inputs_[assignments_[first + t].token];
      }
      TileSums gates;
      TileSums ups;
      gate_.kernel().multiply(gate_.tile(expert, tile), is_gated_ ? up.data : next.data,
                              {gate_inputs.data(), count}, gates);
      if (is_gated_) up_.kernel().multiply(up, next.data, {up_inputs.data(), count}, ups);
      for (size_t t = 0; t < count; ++t) store_hidden(expert, tile, gates[t], ups[t], hidden_[first + t]);
    }
  }

  void store_hidden(int expert, int tile, std::span<const Floats> gates, std::span<const Floats> ups,
                    std::byte* input) const {
    std::array<float, kChunk> values{};
    for (int i = 0; i < kChunk; i += kLanes) {
      const int row = tile * kTileRows + i;
      const Floats gate = gate_.with_bias(gates[i / kLanes], expert, row);
      const Floats value = is_gated_ ? activate<SiluForm::Product>(
                                           op_.activation, gate, up_.with_bias(ups[i / kLanes], expert, row))
                                     : activate<SiluForm::Product>(op_.activation, gate);
      store_up_to(hidden_size_ - row, value, &values[i]);
    }
    store_chunk(hidden_.form, values.data(), gate_.tiles(), tile, input);
  }

  void add_down_tile(int tile) const {
    for (int place = 0; place < experts_; ++place) {
      const int expert = expert_at(place);
      const Tile next = down_.tile(expert_at(place + 1), (tile + (place + 1) / experts_) % down_.tiles());
      for (int first = starts_[place]; first < starts_[place + 1]; first += kTileTokens) {
        const size_t count = std::min(kTileTokens, starts_[place + 1] - first);
        Pointers inputs;
        for (size_t t = 0; t < count; ++t) inputs[t] = hidden_[first + t];
        TileSums sums;
        down_.kernel().multiply(down_.tile(expert, tile), next.data, {inputs.data(), count}, sums);
        for (size_t t = 0; t < count; ++t) add_to_output(assignments_[first + t], tile, sums[t]);
      }
    }
  }

  void add_to_output(const Assignment& assignment, int tile, std::span<const Floats> sums) const {
    float* out = op_.out + ptrdiff_t{assignment.token} * op_.width;
    for (int row = tile * kTileRows; row < std::min(op_.width, (tile + 1) * kTileRows); row += kLanes) {
      const Floats value = down_.with_bias(sums[row % kTileRows / kLanes], assignment.expert, row);
      const int left = op_.width - row;
      store_up_to(left, load_up_to(left, out + row) + value * assignment.weight, out + row);
    }
  }

  const MixExpertsOp& op_;
  int hidden_size_;
  bool is_gated_;
  BankMatrices gate_;
  BankMatrices up_;  ///< unused unless the experts are gated
  BankMatrices down_;
  std::span<const Assignment> assignments_;  ///< sorted by expert
  InputRows gate_inputs_;                    ///< for each token
  InputRows up_inputs_;                      ///< the same rows, unless the kernels' forms differ
  InputRows hidden_;                         ///< for each assignment
  int experts_ = 0;                          ///< how many have assignments
  std::array<int, kMaxExperts + 1> starts_;  ///< each one's first assignment
};

}  // namespace

void mix_experts(const MixExpertsOp& op, ThreadPool& pool, const std::function<void()>& meanwhile) {
  if (!op.accumulate) std::fill_n(op.out, ptrdiff_t{op.tokens} * op.width, 0.0F);
  auto* assignments = reinterpret_cast<Assignment*>(op.scratch);
  size_t count = 0;
  for (int i = 0; i < op.tokens * op.chosen; ++i) {
    const auto [expert, weight] = op.choices[i];
    if (op.routed.holds(expert))
      assignments[count++] = {expert - op.routed.first, i / op.chosen, i % op.chosen, weight};
  }
  if (count > 0) {
    BankMixer(op, op.routed, {assignments, count}).run(pool, meanwhile);
  } else if (meanwhile) {
    meanwhile();
  }

  if (op.shared.count == 0 || op.tokens == 0) return;
  for (int token = 0; token < op.tokens; ++token)
    assignments[token] = {0, token, 0, op.shared_weights != nullptr ? op.shared_weights[token] : 1};
  BankMixer(op, op.shared, {assignments, static_cast<size_t>(op.tokens)}).run(pool);
}

}  // namespace trivet::cpu::gpu_layout
