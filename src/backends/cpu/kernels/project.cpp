// Shares out matrix products among the threads, and finishes their sums.
#include <algorithm>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/product.h"
#include "backends/cpu/simd/math.h"
#include "base/arithmetic.h"

namespace trivet::cpu {
namespace {

/// Cuts a product into patches. No sum spans two patches, so the cut does not affect the results.
class PatchGrid {
 public:
  PatchGrid() = default;
  PatchGrid(int rows, int tokens, int threads)
      : strips_(ceil_div(rows, kStripRows)),
        tokens_(tokens),
        patch_tokens_(ceil_div(tokens, ceil_div(tokens, Patch::kMaxTokens))) {
    // With this many patches each, the threads finish at nearly the same time.
    constexpr int kPatchesPerThread = 16;
    const int even_share = strips_ * ceil_div(tokens, patch_tokens_) / (threads * kPatchesPerThread);
    patch_strips_ = std::clamp(even_share, 1, Patch::kMaxStrips);
  }

  int size() const { return across() * ceil_div(tokens_, patch_tokens_); }

  /// Neighbouring patches have the same tokens, whose inputs thus stay in a thread's cache.
  Patch operator[](int index) const {
    const int strip = index % across() * patch_strips_;
    const int token = index / across() * patch_tokens_;
    return {strip, std::min(patch_strips_, strips_ - strip), token, std::min(patch_tokens_, tokens_ - token)};
  }

 private:
  int across() const { return ceil_div(strips_, patch_strips_); }

  int strips_ = 0;
  int tokens_ = 0;
  int patch_tokens_ = 1;
  int patch_strips_ = 1;
};

/// One vector of a patch's sums, and its place in the whole product.
struct Place {
  int strip;
  int token_in_patch;
  int vector;
  ptrdiff_t token;
  int row;

  Floats in(const PatchSums& sums) const { return sums[strip][token_in_patch][vector]; }
};

template <class Work>
void for_each_place(const Patch& patch, int rows, const Work& work) {
  const int first_row = patch.first_strip * kStripRows;
  const int vectors = std::min(patch.strips * kStripVectors, ceil_div(rows - first_row, kLanes));
  for (int token = 0; token < patch.tokens; ++token) {
    for (int i = 0; i < vectors; ++i) {
      work(Place{i / kStripVectors, token, i % kStripVectors, patch.first_token + token,
                 first_row + i * kLanes});
    }
  }
}

void project_patch(const Projection& projection, bool accumulate, const Activations& x, const Patch& patch) {
  PatchSums sums;
  multiply(projection.weights, x, patch, sums);
  for_each_place(patch, projection.weights.rows, [&](const Place& place) {
    const int rows_left = projection.weights.rows - place.row;
    float* out = projection.out + place.token * projection.out_stride + place.row;
    Floats value = place.in(sums);
    if (projection.bias != nullptr) value += load_up_to(rows_left, projection.bias + place.row);
    if (accumulate) value += load_up_to(rows_left, out);
    store_up_to(rows_left, value, out);
  });
}

void gate_patch(const GatedProjectOp& op, const Activations& x, const Patch& patch) {
  PatchSums gate;
  PatchSums up;
  multiply(op.gate, x, patch, gate);
  multiply(op.up, x, patch, up);
  for_each_place(patch, op.gate.rows, [&](const Place& place) {
    store_up_to(op.gate.rows - place.row, silu(place.in(gate)) * place.in(up),
                op.out + place.token * op.out_stride + place.row);
  });
}

}  // namespace

size_t project_workspace_bytes(const OpLimits& limits) {
  return Activations::workspace_bytes(limits.tokens, limits.columns);
}

void project(const ProjectOp& op, ThreadPool& pool, std::byte* workspace) {
  if (op.tokens == 0) return;
  Activations x(op.tokens, op.projections[0].weights.columns, workspace);
  std::array<PatchGrid, ProjectOp::kMaxProjections> grids;
  int patches = 0;
  for (int i = 0; i < op.projection_count; ++i) {
    x.require(op.projections[i].weights.type);
    grids[i] = PatchGrid(op.projections[i].weights.rows, op.tokens, pool.size());
    patches += grids[i].size();
  }
  x.fill(op.x, op.norm, pool);
  const auto work = [&](int patch) {
    int i = 0;
    while (patch >= grids[i].size()) patch -= grids[i++].size();
    project_patch(op.projections[i], op.accumulate, x, grids[i][patch]);
  };
  pool.parallel_for(patches, work, ThreadPool::Sharing::InRuns);
}

void gated_project(const GatedProjectOp& op, ThreadPool& pool, std::byte* workspace) {
  if (op.tokens == 0) return;
  Activations x(op.tokens, op.gate.columns, workspace);
  x.require(op.gate.type);
  x.require(op.up.type);
  x.fill(op.x, op.norm, pool);
  const PatchGrid grid(op.gate.rows, op.tokens, pool.size());
  const auto work = [&](int patch) { gate_patch(op, x, grid[patch]); };
  pool.parallel_for(grid.size(), work, ThreadPool::Sharing::InRuns);
}

}  // namespace trivet::cpu
