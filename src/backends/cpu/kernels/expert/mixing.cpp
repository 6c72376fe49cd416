// MixExpertsOp. It sorts the tokens by expert, so that each expert is an ordinary matmul.
#include <algorithm>
#include <numeric>
#include <span>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/activation.h"
#include "backends/cpu/kernels/expert/kernels.h"
#include "backends/cpu/kernels/matmul/patches.h"

namespace trivet::cpu {
namespace {

/// A token that is routed to an expert, and its routing weight.
struct Assignment {
  int token;
  float weight;
};

Matrix matrix_of(const ExpertMatrices& matrices, int index) {
  Matrix matrix = matrices.first;
  matrix.data += index * matrix_bytes(matrix.type, matrices.row_step(), matrix.columns);
  return matrix;
}

Floats with_bias(const ExpertMatrices& matrices, ptrdiff_t index, const OutputVector& at,
                 const PatchSums& sums) {
  if (matrices.bias == nullptr) return at.in(sums);
  const int rows = matrices.first.rows;
  return at.in(sums) + load_up_to(rows - at.row, matrices.bias + index * rows + at.row);
}

/// Adds one bank's results to the output.
class BankMixer {
 public:
  /// for_each_assignment(f) calls f(expert's index in the bank, assignment), in the same order each time.
  template <class ForEachAssignment>
  BankMixer(const MixExpertsOp& op, const ExpertBank& bank, const ForEachAssignment& for_each_assignment)
      : op_(op), bank_(bank), assignments_(reinterpret_cast<Assignment*>(op.scratch)) {
    for_each_assignment([&](int index, const Assignment&) { ++starts_[index + 1]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    Starts next = starts_;
    for_each_assignment(
        [&](int index, const Assignment& assignment) { assignments_[next[index]++] = assignment; });
  }

  void run(ThreadPool& pool) const {
    const int rows = starts_.back();
    if (rows == 0) return;
    auto* hidden = reinterpret_cast<float*>(assignments_ + rows);
    auto* staged = reinterpret_cast<std::byte*>(hidden + ptrdiff_t{rows} * bank_.hidden());

    MatmulInput x(rows, op_.width, staged);
    x.require(bank_.gate.first.type);
    if (bank_.is_gated()) x.require(bank_.up.first.type);
    pool.parallel_for(rows, [&](int row) {
      x.fill_token(op_.x + ptrdiff_t{assignments_[row].token} * op_.width, {}, row);
    });
    gate_all(x, hidden, pool);

    MatmulInput activated(rows, bank_.hidden(), staged);
    activated.require(bank_.down.first.type);
    activated.fill(hidden, {}, pool);
    // A thread takes the same rows of every expert, so that each sum has one writer and a fixed order.
    const PatchGrid grid(op_.width, 1, pool.size());
    pool.parallel_for(grid.size(), [&](int patch) { add_down(activated, grid[patch]); });
  }

 private:
  using Starts = std::array<int, kMaxExperts + 1>;

  int count_of(int index) const { return starts_[index + 1] - starts_[index]; }

  void gate_all(const MatmulInput& x, float* hidden, ThreadPool& pool) const {
    const int threads_each = ceil_div(pool.size(), std::min(bank_.count, starts_.back()));
    const auto grid_of = [&](int index) { return PatchGrid(bank_.hidden(), count_of(index), threads_each); };
    Starts first_patches{};
    for (int i = 0; i < bank_.count; ++i)
      first_patches[i + 1] = first_patches[i] + (count_of(i) > 0 ? grid_of(i).size() : 0);

    const std::span ends = std::span(first_patches).subspan(1, bank_.count);
    const auto work = [&](int item) {
      const auto index = static_cast<int>(std::ranges::upper_bound(ends, item) - ends.begin());
      Patch patch = grid_of(index)[item - first_patches[index]];
      patch.first_token += starts_[index];
      gate(x, index, patch, hidden);
    };
    pool.parallel_for(ends.back(), work, ThreadPool::Schedule::Guided);
  }

  void gate(const MatmulInput& x, int index, const Patch& patch, float* hidden) const {
    PatchSums gates;
    PatchSums ups;
    multiply(matrix_of(bank_.gate, index), x, patch, gates);
    if (bank_.is_gated()) multiply(matrix_of(bank_.up, index), x, patch, ups);
    for_each_vector(patch, bank_.hidden(), [&](const OutputVector& at) {
      const Floats input = with_bias(bank_.gate, index, at, gates);
      const Floats value = bank_.is_gated() ? activate<SiluForm::Product>(op_.activation, input,
                                                                          with_bias(bank_.up, index, at, ups))
                                            : activate<SiluForm::Product>(op_.activation, input);
      store_up_to(bank_.hidden() - at.row, value, hidden + at.token * bank_.hidden() + at.row);
    });
  }

  void add_down(const MatmulInput& hidden, Patch patch) const {
    PatchSums sums;
    for (int index = 0; index < bank_.count; ++index) {
      for (int first = starts_[index]; first < starts_[index + 1]; first += Patch::kMaxTokens) {
        patch.first_token = first;
        patch.tokens = std::min(Patch::kMaxTokens, starts_[index + 1] - first);
        multiply(matrix_of(bank_.down, index), hidden, patch, sums);
        for_each_vector(patch, op_.width, [&](const OutputVector& at) {
          const Assignment& assignment = assignments_[at.token];
          const int left = op_.width - at.row;
          float* out = op_.out + ptrdiff_t{assignment.token} * op_.width + at.row;
          store_up_to(
              left, load_up_to(left, out) + with_bias(bank_.down, index, at, sums) * assignment.weight, out);
        });
      }
    }
  }

  const MixExpertsOp& op_;
  const ExpertBank& bank_;
  Assignment* assignments_;
  Starts starts_{};
};

}  // namespace

void mix_experts(const MixExpertsOp& op, ThreadPool& pool) {
  if (!op.accumulate) std::fill_n(op.out, ptrdiff_t{op.tokens} * op.width, 0.0F);
  BankMixer(op, op.routed, [&](const auto& take) {
    for (int i = 0; i < op.tokens * op.chosen; ++i) {
      const auto [expert, weight] = op.choices[i];
      if (op.routed.holds(expert)) take(expert - op.routed.first, Assignment{i / op.chosen, weight});
    }
  }).run(pool);
  if (op.shared.count == 0) return;
  BankMixer(op, op.shared, [&](const auto& take) {
    for (int token = 0; token < op.tokens; ++token)
      take(0, Assignment{token, op.shared_weights != nullptr ? op.shared_weights[token] : 1});
  }).run(pool);
}

}  // namespace trivet::cpu
