// Sorts the tokens by expert, so that each expert is one ordinary product.
#include <algorithm>
#include <numeric>
#include <span>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/activation.h"
#include "backends/cpu/kernels/expert.h"
#include "backends/cpu/kernels/patches.h"

namespace trivet::cpu {
namespace {

/// A token's use of one expert.
struct Visit {
  int token;
  float weight;
};

Matrix matrix_of(const ExpertMatrices& matrices, int index) {
  Matrix matrix = matrices.first;
  matrix.data += index * matrix_bytes(matrix.type, matrices.row_step(), matrix.columns);
  return matrix;
}

Floats with_bias(const ExpertMatrices& matrices, ptrdiff_t index, const Place& place, const PatchSums& sums) {
  if (matrices.bias == nullptr) return place.in(sums);
  const int rows = matrices.first.rows;
  return place.in(sums) + load_up_to(rows - place.row, matrices.bias + index * rows + place.row);
}

/// Adds one bank's results to the output.
class BankMixer {
 public:
  /// for_each_visit(f) calls f(index in the bank, visit), in the same order each time.
  template <class ForEachVisit>
  BankMixer(const MixExpertsOp& op, const ExpertBank& bank, const ForEachVisit& for_each_visit)
      : op_(op), bank_(bank), visits_(reinterpret_cast<Visit*>(op.scratch)) {
    for_each_visit([&](int index, const Visit&) { ++starts_[index + 1]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    Starts next = starts_;
    for_each_visit([&](int index, const Visit& visit) { visits_[next[index]++] = visit; });
  }

  void run(ThreadPool& pool) const {
    const int rows = starts_.back();
    if (rows == 0) return;
    auto* hidden = reinterpret_cast<float*>(visits_ + rows);
    auto* staged = reinterpret_cast<std::byte*>(hidden + ptrdiff_t{rows} * bank_.hidden());

    Activations x(rows, op_.width, staged);
    x.require(bank_.gate.first.type);
    x.require(bank_.up.first.type);
    pool.parallel_for(
        rows, [&](int row) { x.fill_token(op_.x + ptrdiff_t{visits_[row].token} * op_.width, {}, row); });
    gate_all(x, hidden, pool);

    Activations activated(rows, bank_.hidden(), staged);
    activated.require(bank_.down.first.type);
    activated.fill(hidden, {}, pool);
    // A thread takes the same rows of every expert, so that each sum has one writer and a fixed order.
    const PatchGrid grid(op_.width, 1, pool.size());
    pool.parallel_for(grid.size(), [&](int patch) { add_down(activated, grid[patch]); });
  }

 private:
  using Starts = std::array<int, kMaxExperts + 1>;

  int visits_of(int index) const { return starts_[index + 1] - starts_[index]; }

  void gate_all(const Activations& x, float* hidden, ThreadPool& pool) const {
    const int threads_each = ceil_div(pool.size(), std::min(bank_.count, starts_.back()));
    const auto grid_of = [&](int index) { return PatchGrid(bank_.hidden(), visits_of(index), threads_each); };
    Starts first_patches{};
    for (int i = 0; i < bank_.count; ++i)
      first_patches[i + 1] = first_patches[i] + (visits_of(i) > 0 ? grid_of(i).size() : 0);

    const std::span ends = std::span(first_patches).subspan(1, bank_.count);
    const auto work = [&](int item) {
      const auto index = static_cast<int>(std::ranges::upper_bound(ends, item) - ends.begin());
      Patch patch = grid_of(index)[item - first_patches[index]];
      patch.first_token += starts_[index];
      gate(x, index, patch, hidden);
    };
    pool.parallel_for(ends.back(), work, ThreadPool::Schedule::Guided);
  }

  void gate(const Activations& x, int index, const Patch& patch, float* hidden) const {
    PatchSums gates;
    PatchSums ups;
    multiply(matrix_of(bank_.gate, index), x, patch, gates);
    multiply(matrix_of(bank_.up, index), x, patch, ups);
    for_each_place(patch, bank_.hidden(), [&](const Place& place) {
      const Floats value = activate<SiluForm::Product>(
          op_.activation, with_bias(bank_.gate, index, place, gates), with_bias(bank_.up, index, place, ups));
      store_up_to(bank_.hidden() - place.row, value, hidden + place.token * bank_.hidden() + place.row);
    });
  }

  void add_down(const Activations& hidden, Patch patch) const {
    PatchSums sums;
    for (int index = 0; index < bank_.count; ++index) {
      for (int first = starts_[index]; first < starts_[index + 1]; first += Patch::kMaxTokens) {
        patch.first_token = first;
        patch.tokens = std::min(Patch::kMaxTokens, starts_[index + 1] - first);
        multiply(matrix_of(bank_.down, index), hidden, patch, sums);
        for_each_place(patch, op_.width, [&](const Place& place) {
          const Visit& visit = visits_[place.token];
          const int left = op_.width - place.row;
          float* out = op_.out + ptrdiff_t{visit.token} * op_.width + place.row;
          store_up_to(left, load_up_to(left, out) + with_bias(bank_.down, index, place, sums) * visit.weight,
                      out);
        });
      }
    }
  }

  const MixExpertsOp& op_;
  const ExpertBank& bank_;
  Visit* visits_;
  Starts starts_{};
};

}  // namespace

void mix_experts(const MixExpertsOp& op, ThreadPool& pool) {
  if (!op.accumulate) std::fill_n(op.out, ptrdiff_t{op.tokens} * op.width, 0.0F);
  BankMixer(op, op.routed, [&](const auto& take) {
    for (int i = 0; i < op.tokens * op.chosen; ++i) {
      const auto [expert, weight] = op.choices[i];
      if (op.routed.holds(expert)) take(expert - op.routed.first, Visit{i / op.chosen, weight});
    }
  }).run(pool);
  if (op.shared.count == 0) return;
  BankMixer(op, op.shared, [&](const auto& take) {
    for (int token = 0; token < op.tokens; ++token)
      take(0, Visit{token, op.shared_weights != nullptr ? op.shared_weights[token] : 1});
  }).run(pool);
}

}  // namespace trivet::cpu
