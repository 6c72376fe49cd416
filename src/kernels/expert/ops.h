#pragma once

#include <memory>

#include "kernels/expert/decode.h"
#include "kernels/expert/prompt.h"
#include "kernels/expert/router.h"

namespace trivet::kernels {

/// Whether the decode kernels are the better choice. Each token reads its experts for itself, so few tokens
/// may share an expert. The inputs must also fit into local memory.
inline bool suits_decode(const Queue& queue, const MixExpertsOp& op) {
  const int most_tokens = std::clamp(op.experts / (2 * op.chosen), kMatvecTokens, kFewRoutedTokens);
  const int hidden_chunks = op.chosen * chunks_in(op.routed.hidden()) + chunks_in(op.shared.hidden());
  return op.tokens <= most_tokens && input_fits(queue, std::max(chunks_in(op.width), hidden_chunks));
}

inline bool are_alike(const ExpertBank& a, const ExpertBank& b) {
  return a.hidden() == b.hidden() && a.is_gated() == b.is_gated() && a.gate.first.type == b.gate.first.type &&
         a.up.first.type == b.up.first.type && a.down.first.type == b.down.first.type;
}

template <Thread T, Arithmetic kArithmetic>
class GpuExpertOps final : public ExpertOps {
 public:
  GpuExpertOps(Queue& queue, const KernelTable& table, const Workspace& workspace)
      : queue_(queue), table_(table), workspace_(workspace) {}

  void route(const RouteOp& op) override {
    if (op.tokens > 0) kernels::route<T>(queue_, op, workspace_);
  }

  void mix(const MixExpertsOp& op) override {
    if (op.tokens == 0) return;
    const bool decodes = suits_decode(queue_, op);
    if (op.routed.count == 0 || op.shared.count == 0 || (decodes && are_alike(op.routed, op.shared)))
      return launch(op, decodes);
    MixExpertsOp routed = op;
    routed.shared = {};
    launch(routed, decodes);
    MixExpertsOp shared = op;
    shared.routed = {};
    shared.accumulate = true;
    launch(shared, decodes);
  }

 private:
  void launch(const MixExpertsOp& op, bool decodes) {
    if (op.routed.count + op.shared.count == 0) return mix_nothing(op);
    if (!decodes) return prompt_experts<T>(queue_, table_, workspace_, op);
    if (table_.decode_experts != nullptr) return table_.decode_experts(queue_, op);
    decode_experts<T, kArithmetic>(queue_, op);
  }

  void mix_nothing(const MixExpertsOp& op) {
    if (op.accumulate) return;
    T::launch(queue_, CombineExperts<T>{.down = {{.rows = op.width}}, .out = op.out},
              {op.tokens, ceil_div(op.width, RowPiece::kCount)}, 0);
  }

  Queue& queue_;
  const KernelTable& table_;
  Workspace workspace_;
};

template <Thread T, Arithmetic kArithmetic = Arithmetic::Integer>
std::unique_ptr<ExpertOps> expert_ops(Queue& queue, const KernelTable& table, const Workspace& workspace) {
  return std::make_unique<GpuExpertOps<T, kArithmetic>>(queue, table, workspace);
}

}  // namespace trivet::kernels
