#include "models/blocks/offloaded_feed_forward.h"

#include <numeric>
#include <vector>

namespace trivet {
namespace {

/// More slices would share a token's work more evenly, but each takes scratch memory for a whole step.
int count_slices(int inner_width, int granule) {
  constexpr int kMaxSlices = 8;
  int slices = kMaxSlices;
  while (slices > 0 && inner_width % (slices * granule) != 0) --slices;
  return slices;
}

}  // namespace

std::optional<OffloadedFeedForward> OffloadedFeedForward::read(const WeightReader& weights, int inner_width,
                                                               std::string_view norm,
                                                               const Activation& activation, bool is_gated) {
  ModelMemory& memory = weights.memory();
  if (!memory.offloads_feed_forward(weights.layer()) || norm.empty()) return std::nullopt;
  // The experts' kernels do not rotate.
  for (const std::string_view name : {"ffn_gate.weight", "ffn_up.weight", "ffn_down.weight"}) {
    const Tensor* matrix = weights.find(name);
    if (matrix != nullptr && matrix->rotation != nullptr) return std::nullopt;
  }
  const int width = weights.hyperparameters().width;
  const TensorPart gate{
      &weights.tensor(is_gated ? "ffn_gate.weight" : "ffn_up.weight", {width, inner_width})};
  const TensorPart up{&weights.tensor("ffn_up.weight", {width, inner_width})};
  const TensorPart down{&weights.tensor("ffn_down.weight", {inner_width, width})};
  // Experts start on whole groups of rows.
  const int slices =
      count_slices(inner_width, std::lcm(weights.column_granule("ffn_down"), Layout::kRowGroup));
  // A single slice could not be shared between the bus and the CPU, and would fill both stream buffers.
  if (slices < 2 || width % Layout::kRowGroup != 0 || weights.find("ffn_down.bias") != nullptr ||
      weights.find("ffn_up.bias") != nullptr)
    return std::nullopt;

  for (const TensorPart* whole : {&gate, &up, &down}) {
    if (memory.max_slice_rows(*whole) < whole->rows()) return std::nullopt;
  }

  const int hidden = inner_width / slices;
  const auto stack = [&](const TensorPart& whole, std::vector<Range> Cut::*direction) {
    std::vector<TensorPart> parts(slices, whole);
    for (int i = 0; i < slices; ++i) parts[i].cut.*direction = {{i * hidden, hidden}};
    return ExpertMatrices{memory.host_stack(parts)};
  };
  const ExpertBank bank{.count = slices,
                        .gate = stack(gate, &Cut::rows),
                        .up = is_gated ? stack(up, &Cut::rows) : ExpertMatrices{},
                        .down = stack(down, &Cut::columns)};
  const ExpertLimits limits{memory.limits().tokens, width, hidden, slices, slices};
  std::byte* const scratch = memory.scratch("experts", expert_scratch_bytes(limits));
  OffloadedFeedForward network;
  network.offloaded_ = memory.offload({{bank}, limits});
  // A router of zeros scores all slices alike, and the scale makes each one's weight 1.
  network.route_ = {
      .width = width,
      .norm = weights.norm(norm, width),
      .experts = slices,
      .chosen = slices,
      .router = reinterpret_cast<const float*>(memory.scratch("zeros", sizeof(float) * slices * width)),
      .routing = {.scale = static_cast<float>(slices)},
      .scratch = scratch};
  network.mix_ = {
      .width = width, .experts = slices, .chosen = slices, .activation = activation, .scratch = scratch};
  return network;
}

void OffloadedFeedForward::forward(const Pass& pass, Destination out) const {
  RouteOp route = route_;
  route.x = pass.hidden;
  MixExpertsOp mix = mix_;
  mix.tokens = route.tokens = pass.tokens;
  mix.out = out.rows;
  mix.accumulate = out.accumulate;
  pass.offload->run(offloaded_, route, mix);
}

}  // namespace trivet
